"""Large pipes to a child, a timeout and a signal."""

import subprocess

data = b"x" * 300000
echoed = subprocess.run(["cat"], input=data, capture_output=True, check=True).stdout
with subprocess.Popen(["sleep", "60"]) as sleeper:
    try:
        sleeper.wait(0.05)
    except subprocess.TimeoutExpired:
        sleeper.terminate()
print(len(echoed), sleeper.returncode, subprocess.getoutput("echo a | tr a b"))
