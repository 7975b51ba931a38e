// The types that the chat's modules share. Only `tsc` reads this file.
// An import in a module's JSDoc would look like a real one to Django's hashed storage, which fails on a cycle.

declare namespace ai {
  type Actions = import("./actions.js").Actions;
  type Api = import("./api.js").Api;
  type ApiError = import("./api.js").ApiError;
  type Attachments = import("./attachments.js").Attachments;
  type Call = import("./call.js").Call;
  type CardDrafts = import("./card-drafts.js").CardDrafts;
  type Chat = import("./chat.js").Chat;
  type Conversation = import("./conversation.js").Conversation;
  type Drafts = import("./drafts.js").Drafts;
  type Outbox = import("./outbox.js").Outbox;
  type Panel = import("./panel.js").Panel;
  type PendingList = import("./pending.js").Pending;
  type Store = import("./storage.js").Store;
  type Transcript = import("./transcript.js").Transcript;
  type TurnView = import("./turn.js").TurnView;
  type TurnViewClass = typeof import("./turn.js").TurnView;

  /** A partial's elements, by their `data-part` names. */
  type Parts = Record<string, any>;
  /** An object from the server, such as an event, whose fields depend on its kind. */
  type Json = Record<string, any>;

  type ConnectionState = "connecting" | "open" | "lost" | "signed-out";
  type Thread = { id: string; title?: string; context?: string; archived?: boolean };
  type Model = { id: string; notice: string };
  type Attached = { id: string; name: string; size: number };
  type Upload = { source: File; thread?: string; stopper?: AbortController };
  type Progress = { signal: AbortSignal; onProgress(share: number): void };

  interface Question {
    message: string;
    files?: Attached[];
    model?: string;
    context?: string;
    key?: string;
    /** The turn that these words steer. */
    steer?: string;
    /** The last turn that the user saw. */
    follows?: string;
  }

  interface Unsent extends Question {
    /** A thread's id, or the key of a new chat. */
    chat: string;
    at: number;
    /** The server has it, and the page does not show that yet. */
    isSent?: boolean;
  }

  interface Queued extends Question {
    turn: string;
  }

  interface Pending {
    version: number;
    queued: Queued[];
    steers: Queued[];
    amended: Record<string, number>;
    head?: string | null;
    newest?: string | null;
  }

  interface Turn {
    id: string;
    thread: string;
    parent: string | null;
    retry_of: string | null;
    status: string;
    message: string | null;
    key: string | null;
    seq: number;
    versions: string[];
    steps: Json[];
    files?: Attached[];
    model?: string;
    created?: string;
    error?: string | null;
    finish?: string | null;
    usage?: Record<string, number> | null;
    notices?: string[];
    kept_changes?: string[];
    amended?: number;
  }

  interface TurnPage {
    data: Turn[];
    next: string | null;
    resume: { turn: string; after: number } | null;
    pending?: Pending;
  }

  /** A call's preview, or its change. */
  interface Shown {
    title?: string;
    text?: string;
    diff?: string;
    meanwhile?: string;
    undoable?: boolean;
    rows?: Json[];
  }

  interface Reloading {
    /** Wraps the update of the page. */
    present?: (show: () => void) => void;
    /** A turn to watch from its start. */
    replay?: string;
    /** The time back to which turns are loaded. */
    since?: string;
    /** A turn back to which they are loaded. */
    including?: string;
  }

  interface LineListener {
    onFrame(frame: Json): void;
    onState(state: ConnectionState): void;
  }

  interface SenderListener {
    isReady(): boolean;
    /** Gets the page ready to show the answer. */
    prepare(): Promise<void>;
    onChange(): void;
    /** The open chat was new, and now has this thread. */
    onCreated(thread: Thread): void;
    onSent(item: Unsent, turn: Turn): void;
    onRefused(item: Unsent, error: ApiError): void;
  }

  interface TurnServices {
    api: Api;
    drafts: Drafts;
    actions: Actions;
  }

  /** What a card needs of its turn. */
  interface CardTurn {
    api: Api;
    drafts: Drafts;
    thread: string;
    undo(calls: Call[]): Promise<void>;
    refresh(): Promise<void>;
  }

  interface RowActions {
    tick(call: Call, place: number, ticked: boolean): void;
    correct(call: Call): void;
    undo(call: Call): void;
  }

  interface Editing {
    drafts: Drafts;
    /** The name of the edit's draft. */
    name: string;
    /** Says whether the server took the new text. */
    onSave(text: string): Promise<boolean>;
  }
}

// TypeScript's library does not have these yet.
interface JSON {
  parse(text: string, reviver: (key: string, value: any, context?: { source?: string }) => any): any;
  rawJSON?(text: string): object;
  isRawJSON?(value: unknown): boolean;
}
