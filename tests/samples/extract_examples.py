"""extract_examples.py PAGE SOURCE makes one program of a page's C++ examples, in their order."""

import re
import sys
from pathlib import Path

page, source = map(Path, sys.argv[1:])
text = page.read_text()
preamble, *statements = (
    f'#line {text.count(chr(10), 0, example.start(1)) + 1} "{page}"\n{example[1]}'
    for example in re.finditer(r"^```cpp\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
)
source.write_text(f"{preamble}\nint main() {{\n{''.join(statements)}}}\n")
