//! Small programs that are dense in what one part of the optimizer reasons about. They are written with `|` between lines.

mod bounds;
mod loops;
mod places;
mod recursion;

use airloom::backend::{Options, Processor};
use airloom::diag::Source;
use fastrand::Rng;

use crate::common::configurations::verified;
use crate::judge::{Judge, Verdict};
use crate::{rows, save, setting};

fn pick<T: Copy>(random: &mut Rng, items: &[T]) -> T {
    items[random.usize(..items.len())]
}

fn text_of(generate: fn(&mut Rng) -> String, seed: u64) -> String {
    generate(&mut Rng::with_seed(seed)).replace('|', "\n")
}

fn all_agree(name: &str, generate: fn(&mut Rng) -> String) {
    let (first, mut judge) = (setting("AIRLOOM_PARITY_SEED", 0), Judge::default());
    for seed in first..first + setting("AIRLOOM_PARITY_COUNT", 30) {
        let text = text_of(generate, seed);
        let problem = match judge.examine(&text) {
            Verdict::Finished | Verdict::Trapped => continue,
            Verdict::Invalid(errors) => errors,
            Verdict::Failed(it) => format!("{} on {}\n{}", it.symptom, it.configuration, it.detail),
        };
        panic!("seed {seed}: {problem}\nsee {}", save(&format!("{name}{seed}.air"), &text).display());
    }
}

#[test]
fn counted_loops_agree() {
    if rows::has_memory() {
        all_agree("loops", loops::program);
    }
}

#[test]
fn overlapping_accesses_agree() {
    if rows::has_memory() {
        all_agree("places", places::program);
    }
}

#[test]
fn checks_under_comparisons_agree() {
    all_agree("bounds", bounds::program);
}

#[test]
fn recursion_under_handlers_agrees() {
    if rows::has_exceptions() {
        all_agree("recursion", recursion::program);
    }
}

#[test]
fn many_of_the_loops_are_put_on_vectors() {
    let has_vectors = |&seed: &u64| {
        let module = verified(&Source::new("", &text_of(loops::program, seed))).unwrap();
        Processor::Aarch64.mir(&module, &Options::default()).unwrap().contains("ldrq")
    };
    let count = (0..60).filter(has_vectors).count();
    assert!((6..40).contains(&count), "{count} of 60");
}
