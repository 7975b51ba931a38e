from ai.models import departures  # noqa: F401  # Importing it connects its receivers.
from ai.models.audit import AuditRecord
from ai.models.batch import Batch, BatchRow
from ai.models.call import Call, CallState, Decision
from ai.models.chat import Message, Thread, Turn
from ai.models.credentials import Token
from ai.models.event_batch import EventBatch
from ai.models.file import File
from ai.models.mcp import AddedMcpServer, McpDefinition
from ai.models.pending import QueuedTurn, Steer
from ai.models.provider import Choice, Instruction, Provider, choices
from ai.models.usage import Allowance, DailyFailure, DailyUsage, Price, TurnRate
from ai.models.worker import WorkerLease

__all__ = [
    "AddedMcpServer",
    "Allowance",
    "AuditRecord",
    "Batch",
    "BatchRow",
    "Call",
    "CallState",
    "Choice",
    "DailyFailure",
    "DailyUsage",
    "Decision",
    "EventBatch",
    "File",
    "Instruction",
    "McpDefinition",
    "Message",
    "Price",
    "Provider",
    "QueuedTurn",
    "Steer",
    "Thread",
    "Token",
    "Turn",
    "TurnRate",
    "WorkerLease",
    "choices",
]
