//! Spreading per-function work over threads without changing its result.

use std::sync::Mutex;
use std::{panic, thread};

/// Maps `items` on up to `jobs` threads, each with scratch state of its own, and keeps their order.
pub(crate) fn parallel_map<Item: Send, Scratch: Default, Out: Send>(
    jobs: usize,
    items: impl ExactSizeIterator<Item = Item> + Send,
    work: impl Fn(&mut Scratch, Item) -> Out + Sync,
) -> Vec<Out> {
    let jobs = jobs.min(items.len());
    if jobs <= 1 {
        let mut scratch = Scratch::default();
        return items.map(|item| work(&mut scratch, item)).collect();
    }
    let queue = Mutex::new(items.enumerate());
    let next = || queue.lock().ok()?.next();
    let drain = || {
        let mut scratch = Scratch::default();
        std::iter::from_fn(next).map(|(index, item)| (index, work(&mut scratch, item))).collect::<Vec<_>>()
    };
    let mut done = thread::scope(|scope| {
        // Where the system refuses a thread, the others take its share.
        let helpers: Vec<_> =
            (1..jobs).flat_map(|_| thread::Builder::new().spawn_scoped(scope, drain)).collect();
        let mut done = drain();
        for helper in helpers {
            done.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        done
    });
    done.sort_by_key(|entry| entry.0);
    done.into_iter().map(|entry| entry.1).collect()
}
