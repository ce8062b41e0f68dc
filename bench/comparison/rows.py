"""What is compared with what, and the ratio or limit that each comparison must reach."""

from dataclasses import dataclass

OURS = "tuowei2"
REDIS = "Redis Streams"
NATS = "NATS JetStream"
FLOOR = "floor"
AERON = "Aeron IPC"
ARCHIVE = "Aeron Archive"
CHRONICLE = "Chronicle Queue"
ICEORYX = "iceoryx2"
ZEROMQ = "ZeroMQ"
SOCKET = "Unix socket"
JSONL = "tuowei2-cli"
JAVA = "Java"
PYTHON = "Python"
REDIS_PY = "redis-py"

# Which of the two cores the sender, the receivers and the server get.
PLACEMENTS = {
    "server-apart": (0, 0, 1),
    "ends-apart": (0, 1, 1),
    "one-core": (0, 0, 0),
}


@dataclass(frozen=True)
class Run:
    system: str
    arguments: str
    placement: str = ""
    fsync: str = ""

    @property
    def name(self) -> str:
        return " ".join(filter(None, [f"{self.system}:", self.arguments, self.placement, self.fsync]))


@dataclass(frozen=True)
class Target:
    """Our figure over the best of the rivals' in the same pair. With no rival, the figure itself."""

    figure: str
    rivals: tuple[Run, ...] = ()
    must: float | None = None
    aim: float | None = None


@dataclass(frozen=True)
class Row:
    name: str
    section: str
    work: str
    ours: Run
    targets: tuple[Target, ...]
    beside: tuple[Run, ...] = ()  # Measured and shown, with no target.
    most_pairs: int | None = None

    @property
    def others(self) -> list[Run]:
        return list(dict.fromkeys([*(run for each in self.targets for run in each.rivals), *self.beside]))


RATE, P50, P99, P999 = "per_second", "p50_ns", "p99_ns", "p999_ns"
THROUGHPUT, LATENCY, DIRECT, LANGUAGES, COSTS = SECTIONS = (
    "Managed throughput",
    "Managed latency",
    "Direct lane",
    "Other languages",
    "Costs",
)


def bench(
    name: str,
    section: str,
    work: str,
    *targets: Target,
    flags: str = "",
    beside: tuple[Run, ...] = (),
) -> Row:
    ours = Run(OURS, f"{name} {flags}".strip())
    return Row(name, section, work, ours, targets, beside, most_pairs=3 if section == COSTS else None)


def brokers(arguments: str, placement: str = "server-apart") -> tuple[Run, ...]:
    return tuple(Run(broker, arguments, placement) for broker in (REDIS, NATS))


def paced_brokers(rate: int, placement: str = "server-apart") -> tuple[Run, ...]:
    return brokers(f"--rate {rate} --count {rate}", placement)


def rings(row: str) -> tuple[Run, ...]:
    return Run(AERON, row), Run(ICEORYX, row)


def sockets(size: int, zeromq_count: int) -> tuple[Run, ...]:
    return (
        Run(ZEROMQ, f"--size {size} --count {zeromq_count}", "ends-apart"),
        Run(SOCKET, f"--size {size} --count 300000", "ends-apart"),
    )


BROKERS = brokers("--count 150000")
MANAGED = (Run(OURS, "managed"),)
BUSY, QUIET = paced_brokers(50_000), paced_brokers(1000)
BUSY_ON_ONE, QUIET_ON_ONE = paced_brokers(50_000, "one-core"), paced_brokers(1000, "one-core")
ROUND_TRIPS = tuple(
    Run(system, "--size 32 --count 10000 --round-trips", placement)
    for system in (ZEROMQ, SOCKET)
    for placement in ("ends-apart", "one-core")
)
SECOND, HALF_SECOND = "--duration 1s", "--duration 500ms"

ROWS = (
    bench(
        "managed",
        THROUGHPUT,
        "128 B, 10,000 keys, 1 group",
        Target(RATE, (Run(FLOOR, "--count 20000000", "server-apart"),), 0.4, 0.7),
        Target(RATE, BROKERS, 30, 60),
        Target(RATE, (Run(ARCHIVE, "managed"),), aim=2),
        Target(RATE, (Run(CHRONICLE, "managed"),), aim=2),
    ),
    bench("managed-threads", THROUGHPUT, "50 library threads", Target(RATE, BROKERS, 5, 15)),
    bench(
        "managed-fanout", THROUGHPUT, "3 groups", Target(RATE, brokers("--count 100000 --groups 3"), 20, 40)
    ),
    bench(
        "managed-1k",
        THROUGHPUT,
        "1 KiB",
        Target(RATE, (Run(FLOOR, "--count 4000000 --size 1024", "server-apart"),), 0.6, 0.9),
        Target(RATE, brokers("--count 100000 --size 1024")),
    ),
    bench("managed-hot-key", THROUGHPUT, "one key", Target(RATE, MANAGED, 0.8, 1)),
    bench("managed-many-keys", THROUGHPUT, "every key new", Target(RATE, MANAGED, 0.6, 0.9)),
    bench(
        "managed-durable",
        THROUGHPUT,
        "`fsync: always`",
        Target(RATE, MANAGED, 0.7, 0.9),
        Target(RATE, (Run(REDIS, "--count 150000", "server-apart", fsync="always"),)),
    ),
    bench("managed-catch-up", THROUGHPUT, "10M from disk", Target(RATE, MANAGED, 1, 1.5)),
    bench("managed-wide", THROUGHPUT, "100 senders, 100 groups", Target(RATE, MANAGED, 0.3, 0.6)),
    bench(
        "managed-latency",
        LATENCY,
        "50,000/s, `idle: spin`",
        Target(P50, BUSY, 1 / 20, 1 / 40),
        Target(P99, BUSY, 1 / 2, 1 / 10),
        Target(P50, BUSY_ON_ONE),
        flags=SECOND,
    ),
    bench("managed-latency-default-50k", LATENCY, "50,000/s", Target(P50, BUSY, 0.7, 0.3), flags=SECOND),
    bench(
        "managed-latency-default",
        LATENCY,
        "1,000/s",
        Target(P50, QUIET, 0.7, 0.3),
        Target(P50, QUIET_ON_ONE),
        flags=SECOND,
    ),
    Row(
        "managed-latency-one-core",
        LATENCY,
        "1,000/s, all on one core",
        Run(OURS, f"managed-latency-default {SECOND}", "one-core"),
        (Target(P50, QUIET_ON_ONE),),
    ),
    bench("managed-isolation", LATENCY, "1,000/s beside a flood", Target(P99, must=1e6, aim=250e3)),
    bench(
        "direct",
        DIRECT,
        "32 B",
        Target(RATE, rings("direct"), 2, 3),
        flags=HALF_SECOND,
        beside=sockets(32, 2_000_000),
    ),
    bench(
        "direct-256",
        DIRECT,
        "256 B",
        Target(RATE, rings("direct-256"), 1.2, 2),
        flags=HALF_SECOND,
        beside=sockets(256, 1_000_000),
    ),
    bench(
        "direct-4k",
        DIRECT,
        "4 KiB",
        Target(RATE, rings("direct-4k"), 1, 1.3),
        flags=HALF_SECOND,
        beside=sockets(4096, 200_000),
    ),
    bench(
        "direct-latency",
        DIRECT,
        "32 B round trip, `idle: spin`",
        Target(P50, rings("direct-latency"), 1, 0.85),
        Target(P99, rings("direct-latency"), 1, 0.85),
        beside=ROUND_TRIPS,
    ),
    Row(
        "managed-jsonl",
        LANGUAGES,
        "`send --jsonl` into `consume --concurrency 250`",
        Run(JSONL, "jsonl --once ours"),
        (Target(RATE, BROKERS, 2),),
    ),
    Row(
        "managed-jsonl-plain",
        LANGUAGES,
        "the same into plain `consume`, which writes each line alone",
        Run(JSONL, "jsonl --once ours --concurrency 1"),
        (Target(RATE, BROKERS),),
    ),
    Row(
        "managed-java",
        LANGUAGES,
        "Java, against C++",
        Run(JAVA, "java --once ours"),
        (Target(RATE, MANAGED, 0.4),),
    ),
    Row(
        "managed-python",
        LANGUAGES,
        "Python, against Redis Streams",
        Run(PYTHON, "python --once ours"),
        (Target(RATE, (Run(REDIS_PY, "python --once peer"),), 5),),
    ),
    bench("memory-idle", COSTS, "no client", Target("memory_mib", must=24)),
    bench("memory-backlog", COSTS, "10M waiting", Target("memory_mib", must=100)),
    bench("memory-stuck-key", COSTS, "5M behind one key", Target("memory_mib", must=100)),
    bench("cpu-idle", COSTS, "100 clients", Target("cpu_percent", must=1), flags="--duration 2s"),
    bench("cpu-gated", COSTS, "all rate-limited", Target("cpu_percent", must=1), flags="--duration 2s"),
    bench(
        "cpu-retrying", COSTS, "all awaiting retries", Target("cpu_percent", must=1), flags="--duration 2s"
    ),
    bench("restart-full", COSTS, "7 full segments", Target("restart_seconds", must=0.5)),
    bench("restart-backlog", COSTS, "10M waiting", Target("restart_seconds", must=0.5)),
)
ROW_NAMED = {row.name: row for row in ROWS}
