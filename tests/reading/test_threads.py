import subprocess
import sys

LOADS_SCIPY_IN_A_PASS = """
from linfit.reading.threads import in_order
from threadpoolctl import threadpool_info

def work(_):
    import scipy.linalg
    return max(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

print(max(in_order(work, range(4), 2)))
"""


def test_no_blas_has_threads_of_its_own_during_a_pass():
    assert subprocess.check_output([sys.executable, "-c", LOADS_SCIPY_IN_A_PASS], text=True) == "1\n"
