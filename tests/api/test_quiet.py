import os
import socket
import subprocess
import sys

from recipeplan import shipped
from recipeplan.models.loading import fetch_model

PROGRAM = """
import recipeplan
recipeplan.generate("Soup", ["leeks"], model="small", max_new_tokens=2)
"""


def test_the_study_s_weights_load_without_a_report_and_once_cached_without_a_network():
    for role in ("generator", "planner", "classifier"):
        fetch_model(getattr(shipped.study().settings, role).base)
    quieting = ("VERBOSITY", "PROGRESS", "OFFLINE", "PROXY")
    plain = {k: v for k, v in os.environ.items() if not any(w in k.upper() for w in quieting)}
    with socket.create_server(("127.0.0.1", 0)) as proxy:  # which never answers
        plain["ALL_PROXY"] = f"socks5://127.0.0.1:{proxy.getsockname()[1]}"
        result = subprocess.run(
            [sys.executable, "-c", PROGRAM], env=plain, capture_output=True, text=True, timeout=600
        )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
