#!/bin/sh
# Prints the path of an interpreter for the Makefile's virtual environment: the argument if there is one, else the
# version in .python-version, else another for which rclpy and onnxruntime have wheels.
preferred=$(cat "$(dirname "$0")/../.python-version")
check='import ensurepip, sys; assert (3, 10) <= sys.version_info < (3, 15); print(sys.executable)'

[ -n "$1" ] || set -- "python$preferred" python3 python3.13 python3.12 python3.11 python3.10
for candidate in "$@"; do
  "$candidate" -c "$check" 2>/dev/null && exit 0
done

cat >&2 <<MESSAGE
No Python 3.10 to 3.14 with the venv module was found; tried: $*.
rclpy and onnxruntime have no build for a later one. Install Python $preferred with one of these:
  sudo apt install python$preferred-venv
  uv python install $preferred
  pyenv install $preferred
or name an interpreter with: make PYTHON=/path/to/python
MESSAGE
exit 1
