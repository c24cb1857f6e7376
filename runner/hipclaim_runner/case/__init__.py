"""One case, in the worker: execute its plan under guard, and judge what it did."""
