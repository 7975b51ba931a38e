from dataclasses import replace

from ai.tools import Toolbox
from fluksio import assistant

toolbox = Toolbox(*(replace(each, pinned=False) for each in assistant.toolbox.tools))
