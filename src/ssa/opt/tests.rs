//! What the passes declare is true, in any order.

use super::facts::{FLOW, Facts, LINKS, SWEPT};
use super::links::Links;
use super::{Env, Inlinable, Machine, Optimizer, PASSES, Pass, Scope};
use crate::air::{BlockId, FunctionId};
use crate::base::Flow;
use crate::catalog::Capabilities;
use crate::diag::Source;
use crate::ssa::{Function, Module, Verifier, parse};

const ORDERS: usize = 40;

fn size(function: &Function, blocks: &[BlockId]) -> usize {
    blocks.iter().map(|&id| function.blocks[id].params.len() + function.blocks[id].body.len()).sum()
}

/// Holds each fact against a fresh analysis.
fn check(facts: Facts, function: &Function, flow: &Flow, links: &Links, what: &str) {
    let (mut fresh, mut fresh_links) = (Flow::default(), Links::default());
    function.analyze(&mut fresh);
    fresh_links.find(function);
    for &block in &fresh.order {
        if facts.overlaps(FLOW) {
            assert_eq!(flow.predecessors(block), fresh.predecessors(block), "{what}");
            assert_eq!(flow.position(block), fresh.position(block), "{what}");
        }
        if facts.overlaps(LINKS) {
            let edges = |links: &Links| std::collections::BTreeSet::from_iter(links.incoming(block));
            assert_eq!(edges(links), edges(&fresh_links), "{what}");
        }
    }
    if facts.overlaps(SWEPT) {
        let mut again = function.clone();
        Optimizer::default().dead.run(&mut again, &fresh, &fresh_links);
        assert_eq!(size(function, &fresh.order), size(&again, &fresh.order), "{what}");
    }
}

fn follow(passes: &[Pass], module: &Module, id: FunctionId, env: &Env, file: &str) {
    let (mut function, mut optimizer) = (module.functions[id].clone(), Optimizer::default());
    let (mut flow, mut facts, mut what) = (Flow::default(), Facts::NONE, format!("{file}, after"));
    for pass in passes {
        facts = optimizer.step(pass, facts, &mut function, &mut flow, env);
        what = format!("{what} {}", pass.name);
        Verifier::default().check(&function, &module.decls, id).expect(&what);
        check(facts, &function, &flow, &optimizer.links, &what);
    }
}

#[test]
fn the_facts_that_a_pass_leaves_hold() {
    let (mut random, mut functions) = (fastrand::Rng::with_seed(1), 0);
    let scope = Scope::new(Capabilities::safe());
    let machine = Some(Machine { has_rule: &|_| true, checks_bounds: true });
    for entry in walkdir::WalkDir::new("testdata/ssa/passes").sort_by_file_name() {
        let path = entry.unwrap().into_path();
        if path.extension().is_none_or(|extension| extension != "ssa") {
            continue;
        }
        let (file, text) = (path.display().to_string(), std::fs::read_to_string(&path).unwrap());
        let module = parse(&Source::new(&file, &text)).unwrap();
        let inlinable = &Inlinable::of_ssa(&module, &scope);
        for id in module.functions.ids().filter(|&id| !module.decls.is_import(id)) {
            let env = Env { scope: &scope, inlinable, function: id, machine };
            let mut passes = PASSES.to_vec();
            for _ in 0..ORDERS {
                follow(&passes, &module, id, &env, &file);
                random.shuffle(&mut passes);
            }
            functions += 1;
        }
    }
    assert!(functions > 20, "only {functions} functions were found");
}
