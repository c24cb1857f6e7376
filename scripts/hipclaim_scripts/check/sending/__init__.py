"""Sending a kernel to a worker as it is now, with all the code and state that it reaches.

The worker never imports a module that the user may edit or patch. It gets a mirror of each, which
holds only what was sent, and is emptied after each request. So nothing in it can be out of date.
"""
