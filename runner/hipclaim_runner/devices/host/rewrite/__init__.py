"""Rewrites LLVM IR for an AMD GPU as checked code for the CPU."""
