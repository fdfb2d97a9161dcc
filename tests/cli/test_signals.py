"""A signal ends the program even inside a call that Python cannot interrupt."""

import os
import signal
import subprocess
import sys

import pytest

# The hash stands for a factorisation that never ends: it releases the GIL, and runs no handler.
STUCK = """
import hashlib, linfit.cli.main, linfit.files

def run():
    with linfit.files.replacing("out.csv"), linfit.files.filling("parts") as folder:
        open(folder + "/part", "w").close()
        print("working", flush=True)
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

linfit.cli.main.run = run
linfit.cli.main.main()
"""


def stuck(folder, hangup):
    def set_signals():
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, hangup)

    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen([sys.executable, "-c", STUCK], cwd=folder, preexec_fn=set_signals, **pipes)
    assert process.stdout.readline() == b"working\n"
    assert len(os.listdir(folder)) == 2
    return process


@pytest.mark.parametrize(
    ("hangup", "sent", "status"),
    [
        (signal.SIG_DFL, [signal.SIGINT], 130),
        (signal.SIG_DFL, [signal.SIGHUP], 129),
        (signal.SIG_IGN, [signal.SIGHUP, signal.SIGTERM], 143),  # as under nohup
    ],
)
def test_a_long_call_is_cut_short_and_leaves_no_draft(tmp_path, hangup, sent, status):
    process = stuck(tmp_path, hangup)
    try:
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.1)
        for number in sent:
            process.send_signal(number)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"", status)
    finally:
        process.kill()
    assert os.listdir(tmp_path) == []
