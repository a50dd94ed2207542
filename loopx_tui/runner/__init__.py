"""Fresh-context loops: a worker builds, a critic grades, the kernel governs."""
