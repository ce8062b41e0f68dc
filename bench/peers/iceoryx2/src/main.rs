//! The direct rows on iceoryx2, with fixed-size payloads written in place and no sample ever dropped.
//! Each round ends with a message numbered 0, which the receiver answers with its counts. The first round
//! only warms up.

use iceoryx2::port::{publisher::Publisher, subscriber::Subscriber, update_connections::UpdateConnections};
use iceoryx2::prelude::*;
use std::hint::black_box;
use std::time::{Duration, Instant};

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error>>;

const ROUNDS: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(1)];
const MOST_ROUND_TRIPS: usize = 1_000_000;

struct End<const WORDS: usize> {
    out: Publisher<ipc::Service, [u64; WORDS], ()>,
    inward: Subscriber<ipc::Service, [u64; WORDS], ()>,
    body: [u64; WORDS],
    _node: Node<ipc::Service>,
}

impl<const WORDS: usize> End<WORDS> {
    fn open(sends: bool, queue_samples: usize, folder: &str) -> Outcome<Self> {
        let mut config = Config::default();
        config.global.set_root_path(&Path::new(folder.as_bytes())?);
        let node = NodeBuilder::new().config(&config).create::<ipc::Service>()?;
        let service = |name: &str| -> Outcome<_> {
            Ok(node
                .service_builder(&name.try_into()?)
                .publish_subscribe::<[u64; WORDS]>()
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .subscriber_max_buffer_size(queue_samples)
                .enable_safe_overflow(false)
                .open_or_create()?)
        };
        let (there, back) = (service("there")?, service("back")?);
        let (ours, theirs) = if sends { (there, back) } else { (back, there) };
        let out = ours
            .publisher_builder()
            .backpressure_strategy(BackpressureStrategy::RetryUntilDelivered)
            .create()?;
        let inward = theirs.subscriber_builder().create()?;
        while ours.dynamic_config().number_of_subscribers() == 0 {
            std::thread::yield_now();
        }
        out.update_connections()?;
        Ok(Self { out, inward, body: [0; WORDS], _node: node })
    }

    fn publish(&self, number: u64) -> Outcome {
        let mut sample = self.out.loan_uninit()?;
        let payload = sample.payload_mut().write(*black_box(&self.body));
        payload[0] = number;
        payload[WORDS - 1] = !number;
        // SAFETY: every word was written above.
        unsafe { sample.assume_init() }.send()?;
        Ok(())
    }

    /// Spins for the next message, and returns its first and last word.
    fn receive(&self) -> Outcome<(u64, u64)> {
        loop {
            if let Some(sample) = self.inward.receive()? {
                return Ok((sample[0], sample[WORDS - 1]));
            }
        }
    }

    fn follow(&self, round_trips: bool) -> Outcome {
        let mut errors = 0;
        for _ in ROUNDS {
            let mut received = 0;
            while let (first @ 1.., last) = self.receive()? {
                received += 1;
                errors += u64::from(first != received || last != !received);
                if round_trips {
                    self.publish(received)?;
                }
            }
            self.publish(received)?;
            self.publish(errors)?;
        }
        self.receive()?; // Leaving sooner could take the counts away unread.
        Ok(())
    }

    fn lead(&self, round_trips: bool, row: &str) -> Outcome {
        let mut report = String::new();
        let mut errors = 0;
        for length in ROUNDS {
            let mut times = Vec::with_capacity(MOST_ROUND_TRIPS);
            let mut sent = 0;
            let began = Instant::now();
            while began.elapsed() < length && times.len() < MOST_ROUND_TRIPS {
                for _ in 0..1000 {
                    sent += 1;
                    let asked_at = round_trips.then(Instant::now);
                    self.publish(sent)?;
                    if let Some(asked_at) = asked_at {
                        let answer = self.receive()?;
                        times.push(asked_at.elapsed().as_nanos());
                        errors += u64::from(answer != (sent, !sent));
                    }
                }
            }
            self.publish(0)?;
            let received = self.receive()?.0;
            errors += self.receive()?.0 + u64::from(received != sent);
            let per_second = sent as f64 / began.elapsed().as_secs_f64();

            times.sort_unstable();
            let figures = if round_trips {
                let at = |thousandths: usize| times[times.len() * thousandths / 1000];
                format!(r#""p50_ns":{},"p99_ns":{},"p999_ns":{}"#, at(500), at(990), at(999))
            } else {
                format!(r#""per_second":{per_second:.0}"#)
            };
            report =
                format!(r#"{{"name":"{row}","sent":{sent},"received":{received},"errors":{errors},{figures}}}"#);
        }
        println!("{report}");
        self.publish(0)?;
        // Stay until the receiver has read that and gone.
        while self.out.send_copy(self.body)? != 0 {
            std::thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }
}

fn run<const WORDS: usize>(arguments: &[String]) -> Outcome {
    let (sends, round_trips) = (arguments[1] == "send", arguments[2] == "latency");
    let queue_samples = if round_trips { 64 } else { std::env::var("QUEUE_SAMPLES")?.parse()? };
    let end = End::<WORDS>::open(sends, queue_samples, &arguments[5])?;
    if sends {
        end.lead(round_trips, &arguments[4])
    } else {
        end.follow(round_trips)
    }
}

fn main() -> Outcome {
    set_log_level(LogLevel::Error);
    let arguments: Vec<String> = std::env::args().collect();
    match arguments.get(3).map(String::as_str) {
        Some("32") => run::<4>(&arguments),
        Some("256") => run::<32>(&arguments),
        Some("4096") => run::<512>(&arguments),
        _ => Err("start this through bench/peers/iceoryx2/run".into()),
    }
}
