"""A one-way projection of todos and gates into a Lark or Feishu Base."""
