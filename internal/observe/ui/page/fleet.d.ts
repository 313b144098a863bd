// The reply of /system/fleet?live=1, as far as the page reads it. docs/api.md describes it.
interface Size {
  compute: number;
  memory: number;
}

interface Card {
  uuid: string;
  model: string;
  node?: string;
  memory: number;
  booked: Size;
  mode?: string;
  fault?: string;
  unavailable?: string;
}

interface HostMemory {
  node?: string;
  parked: number;
  budget: number | null;
}

interface Calls {
  perSecond: number;
  inflight: number;
  waiting: number;
  failed: number;
  p50Seconds: number;
  p99Seconds: number;
  past: { perSecond?: number[]; p99Seconds?: number[]; ready: number[] };
}

interface Fn {
  deployment: {
    service: string;
    namespace: string;
    image: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
  };
  replicas: number;
  state: string;
  message: string;
  place?: "gpu" | "parked" | "stopped";
  nextCallSeconds?: number;
  hostMemory?: number;
  calls: Calls;
  trouble?: string;
}

interface Replica {
  function: string;
  namespace: string;
  name: string;
  node?: string;
  state: string;
  restarts?: number;
  booking?: Size & { gpu: string };
  residual?: number;
  keepsHostMemory?: boolean;
  usedMemory?: number;
  standing?: { rank: number; flag: string; rate: number; trend: string; perSecond: number; inflight: number };
}

interface Decision {
  time: string;
  function: string;
  namespace: string;
  from: number;
  to: number;
  reason: string;
}

interface TokenUse {
  key: string;
  function: string;
  namespace: string;
  input: number;
  cached: number;
  output: number;
  lastMinute: number;
}

interface Fleet {
  defaultNamespace: string;
  gpus?: Card[];
  hostMemory?: HostMemory[];
  functions?: Fn[];
  replicas?: Replica[];
  live: {
    time: string;
    askEverySeconds: number;
    used?: Record<string, Size>;
    decisions?: Decision[];
    tokens?: TokenUse[];
    moreTokens?: boolean;
    unheard?: string[];
  };
}

/** What the user has chosen to see. */
interface Choices {
  filter: string;
  /** The keys of the functions that are opened, and of the lists that are shown in full. */
  open: Set<string>;
}
