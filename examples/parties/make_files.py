"""Write the files of three imaginary parties and a lender, which `wocbots demo` uses too.

python examples/parties/make_files.py FOLDER
"""

import sys
from pathlib import Path

from wocbots_cli.examples.party_files import make_files

if __name__ == "__main__":
    make_files(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
