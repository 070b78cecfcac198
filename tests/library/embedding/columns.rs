//! Rules on columns whose types are known only at run time.

use airloom::engine::columns::{Column, ColumnRule, Results};
use airloom::{Date, Decimal};

use super::*;

/// More than two blocks, and no multiple of a vector.
const ROWS: usize = 2500 + 3;

fn compile(engine: &Engine, text: &str, names: &[&str], columns: &[Column]) -> ColumnRule {
    let inputs = Vec::from_iter(names.iter().zip(columns).map(|(name, column)| column.input(name)));
    engine.column_rule(text, &inputs).unwrap_or_else(|errors| panic!("{errors}"))
}

fn rows<T>(value: impl Fn(usize) -> T) -> Vec<T> {
    (0..ROWS).map(value).collect()
}

#[test]
fn nulls_take_their_fallback_on_vectors() {
    let (price, unused) = (rows(|row| row as f64), rows(|row| row.to_string()));
    let (coupon, rebate, has_rebate) =
        (rows(|row| (row % 3 == 0).then_some(2.0)), vec![0.5; ROWS], rows(|row| row % 7 < 4));
    let columns = [
        price[..].into(),
        unused[..].into(),
        coupon[..].into(),
        Column::from(&rebate[..]).with_presence(&has_rebate),
    ];
    for engine in engines() {
        let text = "let c = coupon; price - (c ?? rebate ?? 0) + (if has(coupon) then 10 else 0)";
        let rule = compile(&engine, text, &["price", "unused", "coupon", "rebate"], &columns);
        assert_eq!(rule.is_vectorized(), is_native(&engine) && engine.options().optimize);
        let less =
            |row: usize| coupon[row].map(|it| it - 10.0).or(has_rebate[row].then_some(0.5)).unwrap_or(0.0);
        assert_eq!(rule.run(&columns).unwrap(), Results::F64(rows(|row| price[row] - less(row))));
    }
}

#[test]
fn strings_decimals_and_dates_go_in_and_come_out() {
    let (start, country) =
        (Date::constant(2026, 12, 24), rows(|row| [Some("SE"), None, Some("DE")][row % 3]));
    let (price, day) = (rows(|row| Decimal::new(row as i64, 2)), vec![start; ROWS]);
    let columns = [country[..].into(), price[..].into(), day[..].into()];
    for engine in engines_with("business", |builder| builder) {
        let run =
            |text| compile(&engine, text, &["country", "price", "day"], &columns).run(&columns).unwrap();
        let taxed = rows(|row| price[row] * if row % 3 == 0 { Decimal::new(125, 2) } else { Decimal::ONE });
        assert_eq!(run(r#"if country ?? "" == "SE" then price * 1.25 else price"#), Results::Decimal(taxed));
        assert_eq!(
            run(r#"lower(country ?? "--")"#),
            Results::Str(rows(|row| ["se", "--", "de"][row % 3].to_owned()))
        );
        let later = rows(|row| if row % 3 == 1 { start } else { Date::constant(2026, 12, 26) });
        assert_eq!(run(r#"day + len(country ?? "")"#), Results::Date(later));
    }
}

#[test]
fn failing_rows_stop_it_or_are_collected() {
    let (big, failing) = (
        rows(|row| if row % 1024 < 2 || row == ROWS - 1 { i32::MAX } else { 4 }),
        [0, 1, 1024, 1025, 2048, 2049, ROWS - 1],
    );
    let columns = [big[..].into()];
    for engine in engines().into_iter().chain(engines_with("full-default-native", |builder| builder.fuel(10)))
    {
        let rule = compile(&engine, "n + 1", &["n"], &columns);
        assert_eq!(rule.is_vectorized(), is_native(&engine) && engine.options().optimize);
        assert!(matches!(rule.run(&[big[2..].into()]), Err(BatchError::Trap { row: 1022, .. })));
        let (results, failures) = rule.run_collecting(&columns).unwrap();
        assert_eq!(results, Results::I32(rows(|row| if failing.contains(&row) { 0 } else { 5 })));
        assert!(
            failures
                .iter()
                .map(|it| (it.row, it.trap.kind()))
                .eq(failing.map(|row| (row, TrapKind::IntegerOverflow)))
        );
    }
}

#[test]
fn each_row_has_fuel_of_its_own_and_an_interrupt_stops_all() {
    let (interrupt, steps) = (Interrupt::default(), [3, 500, 4]);
    let columns = [steps[..].into()];
    for engine in engines_with("full-default-native", |builder| builder.fuel(200).interrupt(&interrupt)) {
        let rule = compile(&engine, "let i = 0; while i < n (i += 1); i", &["n"], &columns);
        let (results, failures) = rule.run_collecting(&columns).unwrap();
        assert_eq!((results, failures[0].trap.kind()), (Results::I32(vec![3, 0, 4]), TrapKind::OutOfFuel));
        interrupt.raise();
        assert!(matches!(rule.run_collecting(&columns), Err(BatchError::Trap { row: 0, .. })));
        interrupt.clear();
    }
}

#[test]
fn columns_that_do_not_fit_are_named() {
    let inputs = [HostInput::new("a", Type::F64), HostInput::new("b", ValueType::optional(Type::I32))];
    let rule = Engine::default().column_rule("a + (b ?? 0)", &inputs).unwrap();
    let (a, b) = (|| Column::from(&[1.0, 2.0][..]), || Column::from(&[1, 2][..]));
    let error = |columns: &[Column]| rule.run(columns).unwrap_err().to_string();
    assert_eq!(rule.run(&[a(), b()]).unwrap(), Results::F64(vec![2.0, 4.0]));
    assert_eq!(error(&[a()]), "the column `b` is not given");
    assert_eq!(error(&[b(), b()]), "the column `a` holds i32, but its input is f64");
    assert_eq!(error(&[a(), [1][..].into()]), "the column `b` has 1 rows, but the first has 2");
    assert_eq!(
        error(&[a().with_presence(&[true; 2]), b()]),
        "the column `a` may have nulls, but its input is not optional"
    );
    assert_eq!(Engine::default().column_rule("b", &inputs).unwrap_err()[0].code, Code::MayBeMissing);
    assert_eq!(Engine::default().column_rule("()", &inputs).unwrap_err()[0].code, Code::TypeMismatch);
}

#[test]
fn a_presence_adds_to_the_nulls_that_a_column_has() {
    let (some, all) = (rows(|row| (row % 2 == 0).then_some(1.0)), vec![1.0; ROWS]);
    let (evens, thirds) = (rows(|row| row % 2 == 0), rows(|row| row % 3 == 0));
    for column in [Column::from(&some[..]), Column::from(&all[..]).with_presence(&evens)] {
        let columns = [column.with_presence(&thirds)];
        let results = compile(&Engine::default(), "n ?? 7", &["n"], &columns).run(&columns).unwrap();
        assert_eq!(results, Results::F64(rows(|row| if row % 6 == 0 { 1.0 } else { 7.0 })));
    }
}
