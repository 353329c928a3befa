import os
import re
import subprocess
import sys

PROGRAM = """
import recipeplan
options = {"method": "plan-aware", "scorer": "fast", "max_new_tokens": 2}
recipeplan.generate("Soup", ["leeks"], model="small", **options)
"""


def test_the_shipped_weights_load_without_a_report():
    plain = {k: v for k, v in os.environ.items() if "VERBOSITY" not in k and "PROGRESS" not in k}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=plain, capture_output=True, text=True
    )
    said = re.sub("Downloading .*\n", "", result.stderr)  # on a fresh machine
    assert (result.returncode, result.stdout, said) == (0, "", "")
