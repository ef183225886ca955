//! Sets of servers that run side by side, each with one run at a time.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use grabli_lab::{Lab, Progress};
use grabli_tap::Servers;

use crate::Error;

/// The shell's code for an end by SIGINT.
const INTERRUPTED: i32 = 130;

static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Connects to the engine. From here on, Ctrl-C removes what was started before the process ends.
pub fn open_lab(status: impl Fn(&str) + Send + Sync + 'static) -> Result<OpenLab, Error> {
    let lab = Lab::open(move |progress| match progress {
        Progress::Building { image, line } => status(&format!("building {image}, once: {line}")),
        Progress::Built { image } => status(&format!("built {image}")),
    })?;
    let held = lab.clone();
    let handler = ctrlc::set_handler(move || {
        IS_INTERRUPTED.store(true, Ordering::SeqCst);
        held.close();
        std::process::exit(INTERRUPTED);
    });
    handler.map_err(|error| Error::Testbed(error.to_string()))?;
    Ok(OpenLab(lab))
}

/// The signal handler keeps the lab alive, so this closes it.
pub struct OpenLab(pub Lab);

impl Drop for OpenLab {
    fn drop(&mut self) {
        self.0.close();
        stand_aside_if_interrupted();
    }
}

/// What fails after Ctrl-C fails because of it, and must not be reported.
fn stand_aside_if_interrupted() {
    while IS_INTERRUPTED.load(Ordering::SeqCst) {
        thread::park();
    }
}

pub struct Pool {
    servers: Vec<Servers>,
}

impl Pool {
    pub fn new(lab: &Lab, size: usize) -> Result<Self, Error> {
        Ok(Self { servers: (0..size.max(1)).map(|_| Servers::new(lab)).collect::<Result<_, _>>()? })
    }

    /// A run keeps about one core busy, and each set of servers takes one of the engine's networks.
    pub fn usual_size() -> usize {
        thread::available_parallelism().map_or(2, usize::from).clamp(2, 6)
    }

    pub fn first(&mut self) -> &mut Servers {
        &mut self.servers[0]
    }

    /// Starts the jobs in their order, and gives the results in it. After an error no more are started.
    pub fn map<J: Sync, R: Send>(
        &mut self,
        jobs: &[J],
        work: impl Fn(&mut Servers, &J) -> Result<R, Error> + Sync,
    ) -> Vec<Option<Result<R, Error>>> {
        self.map_by_length(jobs, |_| (), work)
    }

    /// The first set of servers starts with the shortest job, so that a result comes soon. The
    /// others start with the longest, so that all end together. Jobs of one length keep their order.
    pub fn map_by_length<J: Sync, R: Send, L: Ord + Send>(
        &mut self,
        jobs: &[J],
        length: impl Fn(&J) -> L,
        work: impl Fn(&mut Servers, &J) -> Result<R, Error> + Sync,
    ) -> Vec<Option<Result<R, Error>>> {
        let queue = Mutex::new(Queue::new(jobs.iter().map(length)));
        let has_failed = AtomicBool::new(false);
        let next =
            |end| queue.lock().ok().filter(|_| !has_failed.load(Ordering::SeqCst))?.take(end);
        let worker = |nth: usize, servers: &mut Servers| {
            let mut done = Vec::new();
            while let Some(at) = next(if nth == 0 { End::Short } else { End::Long }) {
                let result = work(servers, &jobs[at]);
                stand_aside_if_interrupted();
                has_failed.fetch_or(result.is_err(), Ordering::SeqCst);
                done.push((at, result));
            }
            done
        };
        let mut results: Vec<_> = jobs.iter().map(|_| None).collect();
        thread::scope(|scope| {
            let workers: Vec<_> = self
                .servers
                .iter_mut()
                .enumerate()
                .map(|(nth, it)| scope.spawn(move || worker(nth, it)))
                .collect();
            for worker in workers {
                for (at, result) in
                    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                {
                    results[at] = Some(result);
                }
            }
        });
        results
    }
}

/// The places of the jobs, by length.
struct Queue<L>(BTreeMap<L, VecDeque<usize>>);

enum End {
    Short,
    Long,
}

impl<L: Ord> Queue<L> {
    fn new(lengths: impl Iterator<Item = L>) -> Self {
        let mut places = BTreeMap::<_, VecDeque<_>>::new();
        lengths
            .enumerate()
            .for_each(|(at, length)| places.entry(length).or_default().push_back(at));
        Self(places)
    }

    fn take(&mut self, end: End) -> Option<usize> {
        let mut left = self.0.values_mut().filter(|it| !it.is_empty());
        match end {
            End::Short => left.next()?.pop_front(),
            End::Long => left.next_back()?.pop_front(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::End::{Long, Short};
    use super::*;

    #[test]
    fn each_job_is_taken_once_and_those_of_one_length_in_their_order() {
        let mut queue = Queue::new([5, 9, 1, 5, 9].into_iter());
        let taken = [Short, Long, Long, Long, Short].map(|end| queue.take(end));
        assert_eq!(taken, [2, 1, 4, 0, 3].map(Some));
        assert_eq!([queue.take(Short), queue.take(Long)], [None; 2]);
    }
}
