//! Of several accesses that are out of bounds, the first traps, whichever instruction it has become a part of.

use airloom::catalog::TrapKind;
use airloom::diag::Source;
use airloom::runtime::Value;

use crate::common::configurations::{CONFIGURATIONS, verified};
use crate::common::session::{Outcome, Session};

/// Uses of `a`, `b` and `c`, which are loaded from `p`, `q` and `r` in turn. Each can take a load as its operand.
const USES: [&str; 6] = [
    "local.get c|local.get b|i32.sub|local.get a|i32.sub",
    "local.get a|local.get b|i32.add|local.get c|i32.mul",
    "local.get b|local.get c|i32.mul|local.get a|i32.add",
    "local.get b|local.get c|local.get a|i32.eqz|select",
    "local.get b|local.get c|i32.xor|local.get a|i32.lt_s|jmp_if less|push i32 1|ret|less:|push i32 2",
    "local.get p|local.get a|local.get b|i32.add|memory.i32.store|local.get c",
];

#[test]
fn the_first_access_out_of_bounds_is_the_one_that_traps() {
    let loads = "local a: i32|local b: i32|local c: i32|\
        local.get p|memory.i32.load|local.set a|\
        local.get q|memory.i32.load|local.set b|\
        local.get r|memory.i32.load|local.set c";
    for uses in USES {
        let text = format!("memory heap: 1|fn f(p: i32, q: i32, r: i32) -> i32 {{|{loads}|{uses}|}}");
        let source = Source::new("order.air", &text.replace('|', "\n"));
        let module = verified(&source).unwrap();
        let places = Vec::from_iter(source.text().match_indices("memory.i32.load").map(|(at, _)| at));
        for configuration in CONFIGURATIONS.iter() {
            let mut session = Session::new(configuration.compile(&module, &source).unwrap()).unwrap();
            let f = session.functions().next().unwrap().1;
            // A bit for each address that is out of bounds.
            for outside in 1..1u32 << places.len() {
                let address = |index| Value::I32(if outside >> index & 1 == 1 { 1 << 20 } else { 0 });
                let outcome = session.call(f, &Vec::from_iter((0..places.len()).map(address)));
                let case = format!("{}, {outside:03b}: {uses}", configuration.name);
                assert_eq!(outcome, Outcome::from(Err(TrapKind::MemoryOutOfBounds)), "{case}");
                let first = places[outside.trailing_zeros() as usize];
                assert_eq!(session.trapped_at.unwrap().range().start, first, "{case}");
            }
        }
    }
}
