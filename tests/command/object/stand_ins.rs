//! The runtime's copying, filling and 128-bit division agree with Rust.

use fastrand::Rng;

use super::Folder;

/// AIR that pushes the address so many bytes into the current case.
fn in_case(offset: usize) -> String {
    format!("local.get case|push i64 {offset}|ptr.add")
}

/// AIR that pushes the first `count` words of the current case.
fn words_of_case(count: usize) -> String {
    Vec::from_iter((0..count).map(|word| format!("{}|i64.load", in_case(8 * word)))).join("|")
}

/// Runs `check`, which must leave true, on each case in turn: in executables, and in an object for the host.
/// The cases are equally long and may be written to. `describe` names one by its index.
fn assert_each(cases: &[Vec<u8>], check: &str, describe: impl Fn(usize) -> String) {
    let (count, size) = (cases.len(), cases[0].len());
    let bytes = String::from_iter(cases.iter().flatten().map(|&byte| match byte {
        b'a'..=b'z' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    }));
    let folder = Folder::new();
    let program = format!(
        "data cases = \"{bytes}\"|local case: ptr|local passed: i64|
        next:|addr cases|local.get passed|push i64 {size}|i64.mul|ptr.add|local.set case|
        {check}|jmp_if_not end|
        local.get passed|push i64 1|i64.add|local.tee passed|push i64 {count}|i64.lt_u|jmp_if next|
        end:|local.get passed"
    );
    folder.with_air("a.air", &program);
    let expect_all_pass = |lines: &[&str]| {
        let passed: usize = folder.all(lines).trim().parse().unwrap();
        assert!(passed == count, "{lines:?} is wrong for {}", describe(passed));
    };
    expect_all_pass(&["airloom build a.air --verify-each -o program", "./program"]);
    expect_all_pass(&["airloom build a.air --object -o a.o", "cc a.o -o linked", "./linked"]);
}

/// Runs `code` on buffers of random bytes, and expects them to end as `model` leaves them. `code` finds the buffer in the
/// local `buffer`, and its three numbers in `first`, `second` and `third`.
fn assert_changes(numbers: &[[usize; 3]], buffer_bytes: usize, code: &str, model: fn(&mut [u8], [usize; 3])) {
    let mut random = Rng::with_seed(1);
    let case = |numbers: &[usize; 3]| {
        let before = Vec::from_iter((0..buffer_bytes).map(|_| random.u8(b'a'..=b'z')));
        let mut after = before.clone();
        model(&mut after, *numbers);
        [numbers.map(usize::to_le_bytes).concat(), before, after].concat()
    };
    let check = format!(
        "local first: i64|local second: i64|local third: i64|local buffer: ptr|local at: i64|
        {}|local.set third|local.set second|local.set first|{}|local.set buffer|
        {code}|
        push bool true|push i64 0|local.set at|
        compare:|local.get buffer|local.get at|ptr.add|dup|i32.load8_u|
        swap|push i64 {buffer_bytes}|ptr.add|i32.load8_u|i32.eq|bool.and|
        local.get at|push i64 1|i64.add|local.tee at|push i64 {buffer_bytes}|i64.lt_u|jmp_if compare",
        words_of_case(3),
        in_case(size_of::<[usize; 3]>()),
    );
    assert_each(&Vec::from_iter(numbers.iter().map(case)), &check, |index| format!("{:?}", numbers[index]));
}

#[test]
fn copies_of_every_small_length_may_overlap_either_way() {
    let (mut cases, mut random) = (Vec::new(), Rng::with_seed(2));
    for bytes in 0..=80 {
        for distance in [0, 1, 2, 7, 15, 16, 17, 33, bytes.max(1) - 1, bytes] {
            let start = random.usize(1..=16);
            cases.extend([[start, start + distance, bytes], [start + distance, start, bytes]]);
        }
    }
    cases.extend((0..200).map(|_| [random.usize(..40), random.usize(..40), random.usize(..=160)]));
    let code = "local.get buffer|local.get first|ptr.add|local.get buffer|local.get second|ptr.add|\
                local.get third|ptr.copy";
    assert_changes(&cases, 200, code, |buffer, [to, from, bytes]| buffer.copy_within(from..from + bytes, to));
}

#[test]
fn fills_of_every_small_length_take_the_low_byte() {
    let mut random = Rng::with_seed(3);
    let cases =
        (0..=160).flat_map(|bytes| [0, 0xff, random.usize(..)].map(|byte| [1 + bytes % 19, byte, bytes]));
    let code =
        "local.get buffer|local.get first|ptr.add|local.get second|i32.wrap_i64|local.get third|ptr.fill";
    assert_changes(&Vec::from_iter(cases), 200, code, |buffer, [to, byte, bytes]| {
        buffer[to..][..bytes].fill(byte as u8)
    });
}

/// Dividends and divisors: all pairs of edges, then random ones of every width, and exact multiples with their neighbours.
fn operands() -> Vec<(i128, i128)> {
    let around = |bit: u32| [-1, 0, 1].map(|step| (1i128 << bit).wrapping_add(step));
    let edges = [0, 31, 32, 63, 64, 96, 127].into_iter().flat_map(around);
    let edges = Vec::from_iter(edges.flat_map(|edge| [edge, edge.wrapping_neg()]));
    let mut pairs = Vec::from_iter(edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))));
    let mut random = Rng::with_seed(4);
    for _ in 0..1000 {
        let [a, b] = [(); 2].map(|()| random.i128(..) >> random.u32(..128));
        let multiple = a - a.checked_rem(b).unwrap_or(0);
        pairs.extend([a, multiple, multiple.wrapping_sub(1)].map(|a| (a, b)));
    }
    pairs
}

#[test]
fn wide_division_agrees_with_rust() {
    let check = |row: &str, model: fn(i128, i128) -> Option<i128>| {
        let results = operands().into_iter().filter_map(|(a, b)| Some([a, b, model(a, b)?]));
        let results = Vec::from_iter(results);
        let cases = Vec::from_iter(results.iter().map(|numbers| numbers.map(i128::to_le_bytes).concat()));
        let code =
            format!("{}|{row}|{}|i64.load|{}|i64.load|i128.eq", words_of_case(4), in_case(32), in_case(40));
        assert_each(&cases, &code, |index| format!("{row} {:x?}", results[index]));
    };
    check("i128.div_s", i128::checked_div);
    check("i128.rem_s", |a, b| (b != 0).then(|| a.wrapping_rem(b)));
    check("i128.div_u", |a, b| (a as u128).checked_div(b as u128).map(u128::cast_signed));
    check("i128.rem_u", |a, b| (a as u128).checked_rem(b as u128).map(u128::cast_signed));
}

#[test]
fn wide_division_traps_where_it_is_written_though_its_result_is_unused() {
    let folder = Folder::new();
    let by_zero = ["div_s", "div_u", "rem_s", "rem_u"].map(|row| (row, 0, "integer divide by zero"));
    for (row, half, message) in by_zero.into_iter().chain([("div_s", -1, "integer overflow")]) {
        let least = format!("push i64 0|push i64 {}", i64::MIN);
        let code = format!("global half: i64 = {half}|{least}|global.get half|dup|i128.{row}|drop|drop");
        folder.with_air("a.air", &code);
        folder.all(&["airloom build a.air -o program"]);
        folder.refuses("./program", 3, &[message, "a.air:6:1"]);
    }
}
