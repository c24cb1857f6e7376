"""The baseline: load each JSON file, or line of a .jsonl, below these folders. Prints the time."""

import json
import sys
import time
from pathlib import Path

if __name__ == "__main__":
    paths = [path for folder in sys.argv[1:] for path in Path(folder).rglob("*.json*")]
    start = time.perf_counter()
    for path in paths:
        with path.open() as file:
            if path.suffix == ".json":
                json.load(file)
            else:
                for line in file:
                    json.loads(line)
    print(time.perf_counter() - start)
