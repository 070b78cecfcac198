//! Comparisons and checked arithmetic under other comparisons, on values at the ends of their types.

use fastrand::Rng;

use super::pick;

const ORDERS: [&str; 8] = ["lt_s", "le_s", "gt_s", "ge_s", "lt_u", "le_u", "gt_u", "ge_u"];

fn edge(random: &mut Rng, ty: &str) -> String {
    let most = if ty == "i32" { i32::MAX.into() } else { i64::MAX };
    format!(
        "push {ty} {}",
        pick(random, &[0, 0, 1, 1, 2, -1, -2, 255, most, most - 1, most / 2, most / 2 + 1, -most, -most - 1])
    )
}

fn value(random: &mut Rng, ty: &str, depth: u32) -> String {
    match random.u8(..if depth == 0 { 4 } else { 10 }) {
        0 => edge(random, ty),
        1..6 => format!("local.get {}", pick(random, &["a", "b", "i"])),
        6 => {
            let shift = pick(random, &["shl", "shr_s", "shr_u"]);
            format!(
                "{}|push {ty} {}|{ty}.{shift}",
                value(random, ty, depth - 1),
                pick(random, &[0, 1, 30, 31, 62, 63])
            )
        }
        7 if ty == "i64" => format!(
            "{}|i32.wrap_i64|i64.extend_i32_{}",
            value(random, ty, depth - 1),
            pick(random, &["s", "u"])
        ),
        _ => {
            let name = pick(random, &["add", "sub", "mul", "and", "and", "or", "xor"]);
            format!("{}|{}|{ty}.{name}", value(random, ty, depth - 1), value(random, ty, depth - 1))
        }
    }
}

fn comparison(random: &mut Rng, ty: &str) -> String {
    format!("{}|{}|{ty}.{}", value(random, ty, 2), value(random, ty, 1), pick(random, &ORDERS))
}

pub fn program(random: &mut Rng) -> String {
    let ty = pick(random, &["i32", "i64"]);
    let statement = |_| match random.u8(..8) {
        ..3 => format!("{}|jmp_if{} next|", comparison(random, ty), pick(random, &["", "_not"])),
        3 => {
            let name = pick(random, &["add", "sub", "mul"]);
            format!("{}|{}|{ty}.{name}_checked|call note|", value(random, ty, 1), value(random, ty, 1))
        }
        _ => format!("{}|call decide|", comparison(random, ty)),
    };
    let body: String = (0..8).map(statement).collect();
    let (test, checked) = (pick(random, &ORDERS), pick(random, &["", "", "", "_checked"]));
    let step = pick(random, &[1, 1, 1, 2, -1]);
    let calls: String =
        (0..24).map(|_| [(); 3].map(|()| edge(random, ty) + "|").concat() + "call kernel|").collect();
    format!(
        "import fn note({ty})|import fn decide(bool)|fn kernel(a: {ty}, b: {ty}, i: {ty}) {{|local round: i32
        again:|local.get i|local.get b|{ty}.{test}|jmp_if_not done|{body}next:|local.get i|push {ty} {step}|{ty}.add{checked}|local.set i
        local.get round|push i32 1|i32.add|local.tee round|push i32 3|i32.ne|jmp_if again|done:|}}|{calls}"
    )
}
