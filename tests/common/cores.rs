//! Spreads one long test over the processor's cores.

use std::sync::Mutex;
use std::thread;

pub fn on_all_cores<T>(items: impl Iterator<Item = T> + Send, test: impl Fn(T) + Sync) {
    let items = Mutex::new(items);
    let next = || items.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| std::iter::from_fn(next).for_each(&test));
        }
    });
}
