//! Ordering directives as a graph.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Name, Rule};
use crate::diag::{Code, Diagnostic};

/// Reports the first cycle, by a depth-first search with a stack of its own.
pub(super) fn check_cycles(rules: &[Rule]) -> Result<(), Diagnostic> {
    let mut unexplored = FxHashMap::<&str, Vec<&Name>>::default();
    for (earlier, later) in rules.iter().rev().map(Rule::earlier_and_later) {
        unexplored.entry(&earlier.text).or_default().push(later);
    }
    for (root, _) in rules.iter().map(Rule::earlier_and_later) {
        let (mut path, mut on_path) = (vec![&*root.text], FxHashSet::from_iter([&*root.text]));
        while let Some(&last) = path.last() {
            let Some(next) = unexplored.get_mut(last).and_then(Vec::pop) else {
                on_path.remove(last);
                path.pop();
                continue;
            };
            path.push(&next.text);
            if !on_path.insert(&next.text) {
                let cycle = &path[path.iter().position(|&name| name == next.text).unwrap_or(0)..];
                let message = format!("the ordering directives form a cycle: {}", cycle.join(" before "));
                return Err(next.error(Code::OrderCycle, message));
            }
        }
    }
    Ok(())
}

/// Puts the first of each edge before its second, and otherwise keeps the order of `items`. If the edges form a
/// cycle, the error is an item that cannot be placed.
pub(super) fn sorted<'a>(
    items: &[&'a str],
    edges: &FxHashSet<(&'a str, &'a str)>,
) -> Result<Vec<&'a str>, &'a str> {
    let (mut waiting, mut placed) = (items.to_vec(), Vec::new());
    while let Some(&first) = waiting.first() {
        let is_free = |&item: &&'a str| waiting.iter().all(|&other| !edges.contains(&(other, item)));
        let next = waiting.iter().position(is_free).ok_or(first)?;
        placed.push(waiting.remove(next));
    }
    Ok(placed)
}
