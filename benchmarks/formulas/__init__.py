"""Ops of language models, each defined by its formula alone, with honest and faulty kernels."""
