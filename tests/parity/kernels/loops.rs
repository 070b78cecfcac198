//! A counted loop over arrays that may overlap or leave the memory, with a counter that may overflow.

use fastrand::Rng;

use super::pick;

/// A type, what its load and its store end with, and its bytes in memory.
const ELEMENTS: [(&str, &str, &str, i64); 8] = [
    ("i32", "", "", 4),
    ("i32", "", "", 4),
    ("i64", "", "", 8),
    ("f32", "", "", 4),
    ("f64", "", "", 8),
    ("i32", "8_u", "8", 1),
    ("i32", "16_s", "16", 2),
    ("i64", "32_s", "32", 4),
];
/// A loop that tests its index leaves when that is this far from zero.
const REACH: i64 = 60;
const PAGE: i64 = 65536;

#[derive(Clone, Copy)]
struct Kernel {
    element: (&'static str, &'static str, &'static str, i64),
    counter: &'static str,
    /// What the names of the counter's operations end with.
    checked: &'static str,
    is_raw: bool,
    /// Whether the index is the counter less a large number, and is tested in each round.
    is_biased: bool,
    /// Which copy of an unrolled body is being written.
    copy: i64,
}

impl Kernel {
    fn index(self, offset: i64) -> String {
        let Kernel { counter, checked, .. } = self;
        let unbiased = if self.is_biased { format!("|local.get bias|{counter}.sub") } else { String::new() };
        format!("local.get i{unbiased}|push {counter} {}|{counter}.add{checked}", offset + self.copy)
    }

    fn address(self, random: &mut Rng) -> String {
        let (Kernel { counter, checked, .. }, base, bytes) =
            (self, pick(random, &["a", "b", "c"]), self.element.3);
        let index = match random.u8(..8) {
            0 => format!("push {counter} 1"),
            _ => self.index(pick(random, &[0, 0, 0, 0, 1, -1, 2])),
        };
        match (self.is_raw, counter) {
            (true, "i32") => {
                format!("local.get {base}|{index}|i64.extend_i32_s|push i64 {bytes}|i64.mul|ptr.add")
            }
            (true, _) => format!("local.get {base}|{index}|push i64 {bytes}|i64.mul{checked}|ptr.add"),
            (false, "i32") => format!("local.get {base}|{index}|push i32 {bytes}|i32.mul{checked}|i32.add"),
            (false, _) => format!("local.get {base}|{index}|i32.wrap_i64|push i32 {bytes}|i32.mul|i32.add"),
        }
    }

    fn access(self, random: &mut Rng, name: &str) -> String {
        match self.is_raw {
            true => format!("{}.{name}", self.element.0),
            false => {
                format!("memory.{}.{name} {}", self.element.0, self.element.3 * pick(random, &[0, 0, 0, 3]))
            }
        }
    }

    fn value(self, random: &mut Rng, depth: u32) -> String {
        let (ty, is_float) = (self.element.0, self.element.0.starts_with('f'));
        let operand = |random: &mut Rng| self.value(random, depth - 1);
        match random.u8(if depth == 0 { 0..6 } else { 2..14 }) {
            0 => "local.get given".to_owned(),
            1 if ty == self.counter => self.index(0),
            choice if choice < 6 => format!(
                "{}|{}",
                self.address(random),
                self.access(random, &format!("load{}", self.element.1))
            ),
            6 if !is_float => {
                let shift = pick(random, &["shl", "shr_s", "shr_u"]);
                format!("{}|push {ty} {}|{ty}.{shift}", operand(random), random.u8(..70))
            }
            7 => {
                let [a, b, c, d] = [(); 4].map(|()| operand(random));
                format!(
                    "{a}|{b}|{c}|{d}|{ty}.{}|select",
                    pick(random, if is_float { &["lt", "eq"] } else { &["lt_s", "ge_u"] })
                )
            }
            _ => {
                let names: &[_] = if is_float {
                    &["add", "sub", "mul", "max"]
                } else {
                    &["add", "sub", "mul", "xor", "add", "and", "add_checked"]
                };
                format!("{}|{}|{ty}.{}", operand(random), operand(random), pick(random, names))
            }
        }
    }

    fn statement(self, random: &mut Rng) -> String {
        let (ty, depth) = (self.element.0, random.u32(..3));
        if random.u8(..4) == 0 {
            let gather = pick(
                random,
                if ty.starts_with('f') { &["add"] } else { &["add", "add", "xor", "mul", "sub"] },
            );
            return format!("local.get sum|{}|{ty}.{gather}|local.set sum", self.value(random, depth));
        }
        format!(
            "{}|{}|{}",
            self.address(random),
            self.value(random, depth),
            self.access(random, &format!("store{}", self.element.2))
        )
    }

    /// Leaves the loop, one way or the other, once the index is far from zero.
    fn limit_index(self, random: &mut Rng) -> String {
        let (counter, exit) = (self.counter, pick(random, &["done", "outside"]));
        format!("{}|push {counter} {}|{counter}.ge_u|jmp_if {exit}|", self.index(REACH), 2 * REACH)
    }

    /// The arguments for `a`, `b` and `c`.
    fn bases(self, random: &mut Rng) -> String {
        let bytes = self.element.3;
        // A float that is made of two others' bytes could be a NaN, whose bits are not promised.
        let grain = if self.element.0.starts_with('f') || random.bool() { bytes } else { 1 };
        let middle =
            if self.is_raw { 2048 } else { pick(random, &[2048, 2048, 2048, 2048, 32, PAGE - 40 * bytes]) };
        let base =
            |_| match middle + grain * pick(random, &[0, 0, 1, -1, 2, -3, 4, 15, 16, -17, 30, 100, -100]) {
                offset if self.is_raw => format!("addr raw|push i64 {offset}|ptr.add|"),
                offset => format!("push i32 {offset}|"),
            };
        (0..3).map(base).collect()
    }
}

pub fn program(random: &mut Rng) -> String {
    let kernel = Kernel {
        element: pick(random, &ELEMENTS),
        counter: pick(random, &["i32", "i64"]),
        checked: pick(random, &["", "", "_checked"]),
        is_raw: random.bool(),
        is_biased: random.u8(..3) == 0,
        copy: 0,
    };
    let (Kernel { counter, checked, .. }, ty) = (kernel, kernel.element.0);
    let (step, copies): (i64, _) =
        pick(random, &[(1, 1), (1, 1), (1, 1), (1, 1), (2, 2), (4, 4), (8, 8), (3, 1), (-1, 1), (-2, 1)]);
    let mut body = if kernel.is_biased { kernel.limit_index(random) } else { String::new() };
    let (statements, seed) = (random.u8(1..3), random.u64(..));
    for copy in 0..copies {
        let alike = &mut Rng::with_seed(seed);
        body.extend((0..statements).map(|_| Kernel { copy, ..kernel }.statement(alike) + "|"));
    }
    let comparisons: &[_] = match (step > 0, kernel.is_biased) {
        (true, true) => &["lt_s", "le_s", "lt_u", "le_u", "ne", "gt_s"],
        (true, false) => &["lt_s", "le_s", "lt_u", "ne"],
        (false, true) => &["gt_s", "ge_s", "gt_u", "ge_u", "ne", "lt_u"],
        (false, false) => &["gt_s", "ge_s", "ne"],
    };
    let test = format!("local.get i|local.get limit|{counter}.{}", pick(random, comparisons));
    let (before, after) = if random.bool() {
        (format!("{test}|jmp_if_not done|"), "jmp again".to_owned())
    } else {
        (String::new(), format!("{test}|jmp_if again"))
    };
    let most = if counter == "i32" { i32::MAX.into() } else { i64::MAX };
    let call = |_| {
        let bias =
            if kernel.is_biased { pick(random, &[0, -20, 20, most - 25, most, -most + 25]) } else { 0 };
        let limit = bias.wrapping_add(step * random.i64(1..=REACH / step.abs()));
        let [bias, limit] = [bias, limit].map(|it| if counter == "i32" { (it as i32).into() } else { it });
        let given = random.u8(..4);
        format!(
            "{}push {counter} {bias}|dup|push {counter} {limit}|push {ty} {given}|call kernel|call note|",
            kernel.bases(random)
        )
    };
    let (calls, address): (String, _) =
        ((0..5).map(call).collect(), if kernel.is_raw { "ptr" } else { "i32" });
    format!(
        "memory heap: 1|data raw = [zero 4096]|import fn note({ty}, {counter})
        fn kernel(a: {address}, b: {address}, c: {address}, i: {counter}, bias: {counter}, limit: {counter}, given: {ty}) -> ({ty}, {counter}) {{
        local sum: {ty}|again:|{before}{body}local.get i|push {counter} {step}|{counter}.add{checked}|local.set i|{after}
        done:|local.get sum|local.get i|ret|outside:|trap IndexOutOfRange|}}
        {NOISE}{calls}{REVEAL}"
    )
}

/// Fills both memories with bytes that make small floats.
const NOISE: &str = "local at: i32|local noise: i64|fill:|local.get noise|push i64 6364136223846793005|i64.mul|push i64 1|i64.add
    local.tee noise|push i64 0x3f3f3f3f3f3f3f3f|i64.and|local word: i64|local.set word|local.get at|local.get word|memory.i64.store 0
    local.get at|local.get word|memory.i64.store 61440|addr raw|local.get at|i64.extend_i32_u|ptr.add|local.get word|i64.store
    local.get at|push i32 8|i32.add|local.tee at|push i32 4096|i32.ne|jmp_if fill|";

/// Copies the raw memory to the sandboxed one, which is compared.
const REVEAL: &str = "reveal:|local.get at|push i32 8|i32.sub|local.tee at|addr raw|local.get at|i64.extend_i32_u|ptr.add|i64.load
    memory.i64.store 8192|local.get at|i32.eqz|jmp_if_not reveal|";
