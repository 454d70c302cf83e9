"""Write the reference pages that come from the source. `make reference` runs it, and `make lint` checks the result.

python -m docs.generate FOLDER
"""

import sys
from pathlib import Path

from docs.generate import commands, grpc_api, http_api, metrics, python_api, study_settings

PAGES = {
    "commands": commands,
    "python": python_api,
    "grpc": grpc_api,
    "http": http_api,
    "metrics": metrics,
    "study-settings": study_settings,
}
NOTICE = "<!-- `make reference` writes this page from the source. Don't edit it. -->"

for name, module in PAGES.items():
    text = "\n\n".join(filter(None, [*module.page(), NOTICE]))
    Path(sys.argv[1], f"{name}.md").write_text(f"{text}\n", encoding="utf-8")
