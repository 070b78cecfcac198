//! Random C signatures with a value for every field, written as AIR and as C.

use std::fmt::Write;

use fastrand::Rng;

/// Each scalar: its name in AIR, its type in C, and its size.
const SCALARS: [(&str, &str, u32); 12] = [
    ("bool", "_Bool", 1),
    ("i8", "signed char", 1),
    ("u8", "unsigned char", 1),
    ("i16", "short", 2),
    ("u16", "unsigned short", 2),
    ("i32", "int", 4),
    ("i64", "long long", 8),
    ("ptr", "void *", 8),
    ("i128", "__int128", 16),
    ("f32", "float", 4),
    ("f64", "double", 8),
    ("v128", "Vector", 16),
];

/// A type together with a value of it.
#[derive(Clone)]
enum Datum {
    Scalar(usize, i128),
    Struct(Vec<Datum>),
    /// Within a struct. Its elements have one type.
    Array(Vec<Datum>),
}

impl Datum {
    fn random(random: &mut Rng, depth: u32, float_share: u8) -> Datum {
        let scalar = if random.u8(..4) < float_share { random.usize(9..12) } else { random.usize(..9) };
        let mut datum = match random.u8(..12) {
            0..4 if depth == 0 => Datum::Struct(
                (0..1 + random.u32(..6) * random.u32(..6) / 5)
                    .map(|_| Datum::random(random, 1, float_share))
                    .collect(),
            ),
            0 if depth == 1 => {
                Datum::Struct((0..random.u32(1..3)).map(|_| Datum::random(random, 2, float_share)).collect())
            }
            1 if depth == 1 => Datum::Array(vec![Datum::Scalar(scalar, 0); random.usize(1..8)]),
            _ => Datum::Scalar(scalar, 0),
        };
        datum.fill(random);
        datum
    }

    fn fill(&mut self, random: &mut Rng) {
        match self {
            Datum::Scalar(scalar, value) => {
                let (name, _, bytes) = SCALARS[*scalar];
                *value = match name {
                    "bool" => random.i128(0..2),
                    "u8" | "u16" => random.i128(0..1 << (8 * bytes)),
                    "f32" | "f64" => random.i128(-1 << 20..1 << 20),
                    _ => random.i128(..) >> (128 - 8 * bytes),
                }
            }
            Datum::Struct(members) | Datum::Array(members) => {
                members.iter_mut().for_each(|member| member.fill(random))
            }
        }
    }

    fn shape(&self) -> String {
        match self {
            Datum::Scalar(scalar, _) => SCALARS[*scalar].0.to_owned(),
            Datum::Struct(members) => format!("struct({})", joined(members.iter().map(Datum::shape))),
            Datum::Array(elements) => format!("{}[{}]", elements[0].shape(), elements.len()),
        }
    }

    fn declaration(&self, name: &str) -> String {
        match self {
            Datum::Scalar(scalar, _) => format!("{} {name}", SCALARS[*scalar].1),
            Datum::Struct(members) => {
                let members =
                    members.iter().enumerate().map(|(index, it)| it.declaration(&format!("m{index}; ")));
                format!("struct {{ {}}} {name}", members.collect::<String>())
            }
            Datum::Array(elements) => {
                elements[0].declaration(&name.replace(';', &format!("[{}];", elements.len())))
            }
        }
    }

    /// Each scalar: how C reaches it from `path`, its name in AIR, and its value.
    fn leaves(&self, path: &str) -> Vec<(String, &'static str, i128)> {
        match self {
            Datum::Scalar(scalar, value) => vec![(path.to_owned(), SCALARS[*scalar].0, *value)],
            Datum::Struct(all) => {
                all.iter().enumerate().flat_map(|(at, it)| it.leaves(&format!("{path}.m{at}"))).collect()
            }
            Datum::Array(all) => {
                all.iter().enumerate().flat_map(|(at, it)| it.leaves(&format!("{path}[{at}]"))).collect()
            }
        }
    }

    /// A C statement for each scalar or lane, from its path and its value.
    fn in_c(&self, path: &str, statement: impl Fn(&str, &str) -> String) -> String {
        let each = |(path, name, value): (String, &str, i128)| match name {
            "f32" | "f64" => statement(&path, &format!("{value}.25")),
            "v128" => String::from_iter([0, 1].map(|lane| {
                statement(&format!("{path}[{lane}]"), &format!("{}ull", (value >> (64 * lane)) as u64))
            })),
            "ptr" => statement(&path, &format!("(void *){}ull", value as u64)),
            "i128" => statement(
                &path,
                &format!(
                    "(__int128)((unsigned __int128){}ull << 64 | {}ull)",
                    (value >> 64) as u64,
                    value as u64
                ),
            ),
            _ => statement(&path, &format!("(long long){}ull", value as u64)),
        };
        self.leaves(path).into_iter().map(each).collect()
    }

    /// Each value that stands for it in AIR: its type, and a literal. With `noise`, narrow ones have more bits set.
    fn values(&self, noise: i128) -> Vec<(&'static str, String)> {
        let each = |(_, name, value): (String, &'static str, i128)| match name {
            "bool" => vec![(name, (value == 1).to_string())],
            "f32" | "f64" => vec![(name, format!("{value}.25"))],
            "i128" => vec![("i64", (value as i64).to_string()), ("i64", (value >> 64).to_string())],
            "i32" | "i64" | "ptr" | "v128" => vec![(name, value.to_string())],
            _ => vec![("i32", (value ^ noise << 16).to_string())],
        };
        self.leaves("").into_iter().flat_map(each).collect()
    }

    /// As C passes it after the named arguments.
    fn promoted(&self) -> Datum {
        let scalar = |name: &str| SCALARS.iter().position(|it| it.0 == name).unwrap();
        match (self, &*self.shape()) {
            (&Datum::Scalar(_, value), "bool" | "i8" | "u8" | "i16" | "u16") => {
                Datum::Scalar(scalar("i32"), value)
            }
            (&Datum::Scalar(_, value), "f32") => Datum::Scalar(scalar("f64"), value),
            _ => self.clone(),
        }
    }

    fn pushes(&self) -> String {
        self.pushes_with(0x1234)
    }

    fn pushes_with(&self, noise: i128) -> String {
        self.values(noise).iter().map(|(ty, literal)| format!("push {ty} {literal}\n")).collect()
    }
}

fn joined(items: impl Iterator<Item = String>) -> String {
    items.collect::<Vec<_>>().join(", ")
}

/// Pops a value and reports it if it is not the literal. An i32 is widened first, which shows bits left above it.
fn air_check(seed: u64, (ty, literal): &(&str, String)) -> String {
    let differs = match *ty {
        "bool" => {
            format!("push bool {literal}\nbool.xor\ni32.from_bool\ni64.extend_i32_u\npush i64 0\ni64.ne")
        }
        "i32" => format!("i64.extend_i32_u\npush i32 {literal}\ni64.extend_i32_u\ni64.ne"),
        "v128" => format!(
            "push v128 {literal}\nv128.xor\ndup\ni64x2.extract_lane 0\nswap\ni64x2.extract_lane 1\ni64.or\npush i64 0\ni64.ne"
        ),
        _ => format!("push {ty} {literal}\n{ty}.ne"),
    };
    format!("{differs}\npush i32 {seed}\ncall check\n")
}

/// Programs that check many signatures. In AIR, `run` returns the number of values that C or AIR found wrong.
pub struct Sources {
    pub air: String,
    pub c: String,
}

impl Sources {
    /// `is_win64` gives every C function `ms_abi`.
    pub fn generate(seeds: std::ops::Range<u64>, is_win64: bool) -> Sources {
        let (attribute, va) = if is_win64 { ("__attribute__((ms_abi))", "ms_va") } else { ("", "va") };
        let c = format!(
            "#include <stdio.h>
#define ABI {attribute} __attribute__((noinline))
#define VA(part) __builtin_{va}_##part
/* gcc's va_arg does not follow the pointer by which ms_abi passes what is not the size of an integer. */
#define NEXT(T) ({} && (sizeof(T) > 8 || sizeof(T) & (sizeof(T) - 1)) ? *__builtin_va_arg(rest, T *) : __builtin_va_arg(rest, T))
typedef unsigned long long Vector __attribute__((vector_size(16)));
static int wrong, checked;
ABI void check(_Bool differs, int seed) {{ checked++; if (differs) wrong++, fprintf(stderr, \"seed %d differs\\n\", seed); }}
ABI int outcome(void) {{ return checked ? wrong : -1; }}\n",
            u8::from(is_win64)
        );
        let mut sources =
            Sources { air: "import fn check(bool, i32)\nimport fn outcome() -> i32\n".to_owned(), c };
        seeds.clone().for_each(|seed| sources.add(seed));
        let calls: String = seeds.map(|seed| format!("call both_ways{seed}\n")).collect();
        _ = writeln!(sources.air, "export fn run() -> i32 {{\n{calls}call outcome\n}}");
        sources
    }

    fn add(&mut self, seed: u64) {
        let (random, Sources { air, c }) = (&mut Rng::with_seed(seed), self);
        let float_share = random.u8(..4);
        let params = Vec::from_iter((0..random.usize(..=20)).map(|_| Datum::random(random, 0, float_share)));
        let result = (random.u8(..8) > 0).then(|| Datum::random(random, 0, float_share));
        let named = if !params.is_empty() && random.u8(..4) == 0 {
            random.usize(1..=params.len())
        } else {
            usize::MAX
        };

        let ty = |index: usize| format!("T{seed}_{index}");
        params
            .iter()
            .enumerate()
            .for_each(|(index, it)| _ = writeln!(c, "typedef {};", it.declaration(&ty(index))));
        let returned =
            result.as_ref().map_or(format!("void R{seed}"), |it| it.declaration(&format!("R{seed}")));
        let list = |count: usize| {
            joined((0..params.len().min(count)).map(|index| format!("{} p{index}", ty(index))))
        };
        let assign = |it: &Datum, name: &str| it.in_c(name, |path, value| format!("{path} = {value};\n"));
        let compare = |it: &Datum, name: &str| {
            it.in_c(name, |path, value| format!("check({path} != {value}, {seed});\n"))
        };
        _ = write!(c, "typedef {returned};\nABI R{seed} outward{seed}({}", list(named));
        *c += &if named == usize::MAX {
            ") {\n".to_owned()
        } else {
            format!(", ...) {{\nVA(list) rest; VA(start)(rest, p{});\n", named - 1)
        };
        for (index, param) in params.iter().enumerate() {
            let promoted = match param.promoted() {
                Datum::Scalar(scalar, _) => SCALARS[scalar].1.to_owned(),
                _ => ty(index),
            };
            *c += &if index >= named {
                format!("{} p{index} = NEXT({promoted});\n", ty(index))
            } else {
                String::new()
            };
            *c += &compare(param, &format!("p{index}"));
        }
        *c += &result
            .as_ref()
            .map_or(String::new(), |it| format!("R{seed} r;\n{}return r;\n", assign(it, "r")));
        let rest = if named == usize::MAX { "" } else { ", ..." };
        _ = writeln!(c, "}}\nABI void drive{seed}(R{seed} (ABI *inward)({}{rest})) {{", list(named));
        for (index, param) in params.iter().enumerate() {
            _ = write!(c, "{} p{index};\n{}", ty(index), assign(param, &format!("p{index}")));
        }
        let call = format!("inward({});\n", joined((0..params.len()).map(|index| format!("p{index}"))));
        *c += &result.as_ref().map_or(call.clone(), |it| format!("R{seed} r = {call}{}", compare(it, "r")));
        *c += "}\n";

        let shapes = |count: usize| joined(params.iter().take(count).map(Datum::shape));
        let (all, arrow) =
            (shapes(usize::MAX), result.as_ref().map_or(String::new(), |it| format!(" -> {}", it.shape())));
        _ = writeln!(
            air,
            "import fn outward{seed}({}{rest}){arrow}\nimport fn drive{seed}(ptr)",
            shapes(named)
        );
        let (fixed, further) = params.split_at(named.min(params.len()));
        let values = Vec::from_iter(fixed.iter().flat_map(|it| it.values(0)));
        let mut names = (0..).map(|index| format!("v{index}"));
        let patterns = joined(
            fixed
                .iter()
                .map(|it| format!("({}): {}", joined(names.by_ref().take(it.values(0).len())), it.shape())),
        );
        _ = writeln!(air, "fn inward{seed}({patterns}{rest}){arrow} {{");
        values
            .iter()
            .enumerate()
            .for_each(|(index, value)| _ = write!(air, "local.get v{index}\n{}", air_check(seed, value)));
        if !further.is_empty() {
            *air += "local list: ptr\nva.start\nlocal.set list\n";
        }
        for param in further.iter().map(Datum::promoted) {
            _ = writeln!(air, "local.get list\nva.arg (ptr) -> ({})", param.shape());
            param.values(0).iter().rev().for_each(|value| *air += &air_check(seed, value));
        }
        _ = writeln!(
            air,
            "{}}}\nfn both_ways{seed}() {{",
            result.as_ref().map_or(String::new(), Datum::pushes)
        );
        params.iter().for_each(|param| *air += &param.pushes());
        _ = match named == usize::MAX && random.bool() {
            true => writeln!(air, "addr outward{seed}\ncall_ptr ({all}){arrow}"),
            false => writeln!(air, "call outward{seed}({all})"),
        };
        result.iter().flat_map(|it| it.values(0)).rev().for_each(|value| *air += &air_check(seed, &value));
        // A call from AIR makes its list in another way.
        if named != usize::MAX {
            // Between its own functions, nothing narrows a named argument or a result.
            let pushes = String::from_iter(
                fixed.iter().map(|it| it.pushes_with(0)).chain(further.iter().map(Datum::pushes)),
            );
            let returned = result.iter().flat_map(|it| it.values(0x1234)).rev();
            let checks = String::from_iter(returned.map(|value| air_check(seed, &value)));
            _ = write!(air, "{pushes}call inward{seed}({all})\n{checks}");
        }
        _ = writeln!(air, "addr inward{seed}\ncall drive{seed}\n}}");
    }
}
