"""What the tests of `hipclaim add` share."""

import json
import shlex

from hipclaim.suite.suite import Suite
from support.claims import hipclaim


def add(suite, words, *more, status=0):
    result = hipclaim("add", "--suite", suite, *shlex.split(words), *more)
    assert result.exit_code == status, result.output
    return result.output


def cases(suite):
    return {entry.test: entry.load() for entry in Suite.find(suite).entries()}


def assert_verifies(suite):
    result = hipclaim("verify", "--suite", suite)
    assert result.exit_code == 0 and "warning:" not in result.output, result.output


def graph_file(suite, document, name="graph.json"):
    path = suite.parent / name
    path.write_text(json.dumps(document))
    return path


def disguised(document):
    """The same problem under other uids and names, with its tensors in another order."""

    def changed(key, value):
        if isinstance(value, dict):
            return {k: changed(k, v) for k, v in value.items()}
        if isinstance(value, list):
            return [changed(key, item) for item in value]
        is_uid = key.endswith("uid") and key != "axis_tensor_uid" and value is not None
        return 900 - value if is_uid else "other" if key == "name" else value

    document = changed("", document)
    return document | {"tensors": document["tensors"][::-1]}
