//! Loads, stores, copies and fills on a few bytes, by addresses that may or may not be the same.

use fastrand::Rng;

use super::pick;

/// A type, and what its load and its store end with.
const WIDTHS: [[&str; 3]; 5] =
    [["i64", "", ""], ["i64", "", ""], ["i32", "", ""], ["i32", "16_s", "16"], ["i64", "8_u", "8"]];

fn address(random: &mut Rng, is_raw: bool) -> String {
    let offset = pick(random, &[0, 0, 8, 8, 16, 4, 1, 7]);
    match is_raw {
        true => format!(
            "{}|push i64 {offset}|ptr.add",
            pick(random, &["local.get p", "local.get q", "addr one", "addr two", "addr shared", "addr cell"])
        ),
        false => format!(
            "{}|push i32 {}|i32.add",
            pick(random, &["local.get x", "local.get x", "local.get y", "push i32 8"]),
            offset - 4
        ),
    }
}

fn statement(random: &mut Rng, is_raw: bool) -> String {
    let ([ty, load, store], mut to) = (pick(random, &WIDTHS), address(random, is_raw));
    let (space, offset) =
        if is_raw { ("", String::new()) } else { ("memory.", format!(" {}", pick(random, &[0, 0, 4, 8]))) };
    let (block, size) = if is_raw { ("ptr", "i64") } else { ("memory", "i32") };
    let (widen, narrow) = if ty == "i32" { ("i64.extend_i32_u|", "i32.wrap_i64|") } else { ("", "") };
    let bytes = pick(random, &[0, 1, 3, 8, 8, 12, 16, 16, 23]);
    let mix = "local.get sum|push i64 31|i64.mul|i64.add|local.set sum|";
    // The global has only eight bytes.
    if to.starts_with("addr cell") {
        to = "addr cell".to_owned();
    }
    let from = address(random, is_raw).replace("cell", "two");
    match random.u8(..12) {
        ..4 => format!("{to}|{space}{ty}.load{load}{offset}|{widen}{mix}"),
        4 | 5 if to != "addr cell" => format!("{to}|{from}|push {size} {bytes}|{block}.copy|"),
        6 if to != "addr cell" => {
            format!("{to}|push i32 {}|push {size} {bytes}|{block}.fill|", random.u16(..))
        }
        7 => pick(random, &["local.get sum|global.set cell|", "push i64 5|global.set cell|"]).to_owned(),
        8 => format!("global.get cell|{mix}"),
        _ => format!(
            "{to}|local.get sum|push i64 {}|i64.xor|{narrow}{space}{ty}.store{store}{offset}|",
            random.i64(..)
        ),
    }
}

pub fn program(random: &mut Rng) -> String {
    let is_raw = random.bool();
    let mut run = |most| String::from_iter((0..random.u8(1..most)).map(|_| statement(random, is_raw)));
    let [first, repeated, last] = [12, 5, 8].map(&mut run);
    let call = |_| {
        let [p, q, x, y] = [(); 4].map(|()| pick(random, &[0, 4, 8, 8, 9, 16]));
        let x = pick(random, &[x + 4, x + 4, x + 4, x + 4, x + 4, 0, 65520]);
        format!(
            "addr shared|push i64 {p}|ptr.add|addr shared|push i64 {q}|ptr.add|push i32 {x}|push i32 {}|call kernel|call note|",
            y + 4
        )
    };
    let calls: String = (0..4).map(call).collect();
    format!(
        "memory heap: 1|data shared = [zero 64]|global cell: i64 = 3|import fn note(i64)
        fn kernel(p: ptr, q: ptr, x: i32, y: i32) -> i64 {{|slot one: 40 align 8|slot two: 40 align 8|local sum: i64|local round: i32
        addr one|push i32 1|push i64 40|ptr.fill|addr two|push i32 2|push i64 40|ptr.fill|{first}
        again:|{repeated}local.get round|push i32 1|i32.add|local.tee round|push i32 3|i32.ne|jmp_if again|{last}local.get sum|}}
        {calls}"
    )
}
