"""A Python client for the assistant's HTTP API. It needs only httpx.

The logic is written once, in `asynchronous`. `blocking` runs the same coroutines, and the two clients differ
only in how they wait.
"""

from ai.core.errors import AllowanceSpent as AllowanceSpent
from ai.core.errors import AssistantError as AssistantError
from ai.core.errors import Busy as Busy
from ai.core.errors import Conflict as Conflict
from ai.core.errors import Invalid as Invalid
from ai.core.errors import NoProvider as NoProvider
from ai.core.errors import NotAllowed as NotAllowed
from ai.core.errors import NotFound as NotFound
from ai.core.errors import NotSignedIn as NotSignedIn
from ai.core.errors import OverLimit as OverLimit
from ai.core.errors import TooLarge as TooLarge
from ai.core.errors import Unavailable as Unavailable
from ai.core.events import Approval as Approval
from ai.core.events import Delta as Delta
from ai.core.events import Done as Done
from ai.core.events import Error as Error
from ai.core.events import Event as Event
from ai.core.events import Message as Message
from ai.core.events import Notice as Notice
from ai.core.events import Reasoning as Reasoning
from ai.core.events import Resumed as Resumed
from ai.core.events import Start as Start
from ai.core.events import Steer as Steer
from ai.core.events import ToolCall as ToolCall
from ai.core.events import ToolResult as ToolResult
from ai.core.events import TurnStatus as TurnStatus
from ai.core.events import Usage as Usage
from ai.sdk.asynchronous import AsyncAssistant as AsyncAssistant
from ai.sdk.asynchronous import AsyncThread as AsyncThread
from ai.sdk.asynchronous import AsyncTurn as AsyncTurn
from ai.sdk.blocking import Assistant as Assistant
from ai.sdk.blocking import Thread as Thread
from ai.sdk.blocking import Turn as Turn
from ai.sdk.errors import TurnFailed as TurnFailed
from ai.sdk.errors import TurnTimeout as TurnTimeout
from ai.sdk.errors import Unreachable as Unreachable
from ai.sdk.values import CallRecord as CallRecord
from ai.sdk.values import File as File
from ai.sdk.values import Model as Model
from ai.sdk.values import Models as Models
from ai.sdk.values import SearchMatch as SearchMatch
from ai.sdk.values import TextInput as TextInput
from ai.sdk.values import ThreadMessage as ThreadMessage
from ai.sdk.values import TurnResult as TurnResult
from ai.sdk.values import UndoResult as UndoResult
