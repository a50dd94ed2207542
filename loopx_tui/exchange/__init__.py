"""Work that comes in and goes out: imports, exports and the Lark projection."""
