"""Ops that users define: a NumPy function, with its shapes and a stock bound."""
