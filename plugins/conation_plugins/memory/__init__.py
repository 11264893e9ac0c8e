"""Long-term memory, knowledge and rest."""

from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.plugin import Episode, MemoryPlugin
from conation_plugins.memory.settings import MemorySettings

__all__ = ["Episode", "MemoryPlugin", "MemorySettings", "Partition"]
