//! Rules on nested structs, which they read in place.

use std::borrow::Cow;
use std::rc::Rc;

use airloom::air::{BodyBuilder, Inst};
use airloom::engine::Output;
use airloom::{Date, Decimal};

use super::*;

#[derive(Bindings, Clone)]
struct Address {
    country: String,
    zip: Option<u32>,
}

#[derive(Bindings, Clone)]
struct Item<'a> {
    #[binding(name = "unit price")]
    price: Decimal,
    qty: u8,
    tags: &'a [&'a str],
    rebate: Option<Decimal>,
}

#[derive(Bindings)]
struct Person {
    name: Box<str>,
    manager: Option<Box<Person>>,
}

#[derive(Bindings)]
struct Order<'a> {
    billing: Address,
    shipping: Option<Address>,
    items: Vec<Item<'a>>,
    returned: Option<Vec<Item<'a>>>,
    placed: Date,
    paid: Option<Date>,
    buyer: &'a Person,
    grid: [Box<[f32]>; 2],
    scores: Arc<[Option<i16>]>,
    note: Cow<'a, str>,
    shared: Rc<Address>,
    twice: Option<Option<bool>>,
}

fn with_order(check: impl Fn(&Order)) {
    let boss = Person { name: "root".into(), manager: None };
    let buyer = Person { name: "buyer".into(), manager: Some(boss.into()) };
    let billing = Address { country: "SE".into(), zip: Some(u32::MAX) };
    check(&Order {
        shipping: None,
        items: vec![
            Item { price: Decimal::new(1999, 2), qty: 200, tags: &["bulky", "fragile"], rebate: None },
            Item { price: Decimal::new(-5, 1), qty: 1, tags: &[], rebate: Some(Decimal::new(25, 2)) },
        ],
        returned: None,
        placed: Date::constant(2026, 12, 24),
        paid: Some(Date::constant(2027, 1, 7)),
        buyer: &buyer,
        grid: [[1.5, 2.0].into(), [].into()],
        scores: [Some(-3), None, Some(10)].into(),
        note: "leave at door".into(),
        shared: billing.clone().into(),
        twice: Some(None),
        billing,
    });
}

#[track_caller]
fn gives<R: Output + PartialEq + std::fmt::Debug>(text: &str, expected: R) {
    for engine in engines_with("full-default", |builder| builder) {
        let rule = engine.rule::<Order, R>(text).unwrap_or_else(|errors| panic!("{errors}"));
        with_order(|order| assert_eq!(rule.run(order).unwrap(), expected, "{text}"));
    }
}

#[track_caller]
fn refuses(text: &str, code: Code, part: &str) {
    let errors = Engine::default().validate(text, &Order::inputs()).unwrap_err();
    assert!(errors[0].code == code && errors.to_string().contains(part), "{errors}");
}

#[test]
fn members_and_elements_are_read_through_every_kind_of_field() {
    gives("sum(items, i => i.`unit price` * i.qty - i.rebate ?? 0)", Decimal::new(399_725, 2));
    gives(
        "billing.country + shared.country + note + items[0].tags[1]",
        "SESEleave at doorfragile".to_owned(),
    );
    gives(r#"count(items, i => "fragile" in i.tags) * 10 + len(items)"#, 12);
    gives("sum(grid, row => sum(row)) + len(grid)", 5.5);
    gives("sum(scores, s => s ?? 100)", 107i64);
    gives("billing.zip ?? 0", i64::from(u32::MAX));
    gives("(paid ?? placed) + 1", Date::constant(2027, 1, 8));
    gives(
        "fn line(i: Item) (i.`unit price` * i.qty); fn first() (items[0]); line(first())",
        Decimal::new(3998, 0),
    );
    gives("let item = items[0]; if len(items) > 1 (item = items[1]); item.qty", 1);
}

#[test]
fn what_is_missing_takes_its_fallback() {
    gives(r#"shipping.country ?? "none""#, "none".to_owned());
    gives("(shipping ?? billing).country", "SE".to_owned());
    gives("shipping.zip ?? billing.zip ?? 1", i64::from(u32::MAX));
    gives("let zip = shipping.zip ?? shipping.zip; zip ?? -1", -1);
    gives(r#"(buyer.manager.name ?? "") + (buyer.manager.manager.manager.name ?? "!")"#, "root!".to_owned());
    gives("len(returned ?? []) + sum(returned ?? items, i => i.qty)", 201);
    gives("has(paid) and has(billing) and not (has(shipping) or has(shipping.country) or has(twice))", true);
}

#[test]
fn a_mistake_in_a_member_is_found_when_the_rule_is_compiled() {
    refuses("billing.contry", Code::UnknownName, "did you mean `country`?");
    refuses(r#"shipping.contry ?? """#, Code::UnknownName, "did you mean `country`?");
    refuses("any(items, i => i.qyt > 1)", Code::UnknownName, "`qty`");
    refuses("items.qty", Code::TypeMismatch, "sum(list, x => x.qty)");
    refuses("billing.zip + 1", Code::MayBeMissing, "`billing.zip` may be missing");
    refuses(r#"shipping.country == "SE""#, Code::MayBeMissing, "??");
    refuses("if has(paid) then paid else placed", Code::MayBeMissing, "`paid`");
    refuses("len(returned)", Code::MayBeMissing, "?? []");
    refuses("twice", Code::MayBeMissing, "?? false");
    refuses("billing", Code::TypeMismatch, "cannot yield Address");
    refuses("(if true then billing else buyer).name", Code::TypeMismatch, "differ");
    refuses("billing == billing", Code::TypeMismatch, "cannot take");
    refuses("billing.zip = 1", Code::ReadOnly, "read-only");
}

#[test]
fn no_index_reaches_outside_its_list() {
    for engine in
        ["full-default-native", "trusted"].into_iter().flat_map(|it| engines_with(it, |builder| builder))
    {
        let outside =
            ["items[2].qty", "items[-1].qty", "items[4611686018427387904].qty", "(returned ?? [])[0].qty"];
        for text in outside.into_iter().chain(["len(items[1].tags[0])", "i32(grid[1][0])"]) {
            let rule = engine.rule::<Order, i64>(text).unwrap();
            with_order(|order| {
                assert_eq!(rule.run(order).unwrap_err().kind(), TrapKind::IndexOutOfRange, "{text}")
            });
        }
    }
}

#[test]
fn a_pass_over_a_list_spends_fuel() {
    for engine in engines_with("business", |builder| builder.fuel(1000)) {
        let rule = engine.rule::<Order, i64>("count(scores, a => any(items, i => i.qty == 0))").unwrap();
        with_order(|order| {
            let mut meter = Meter::new(100);
            assert_eq!((rule.run_with(order, &mut meter).unwrap(), meter.fuel), (0, 100 - 1 - 3 - 3 * 2));
            assert_eq!(rule.run_with(order, &mut Meter::new(9)).unwrap_err().kind(), TrapKind::OutOfFuel);
        });
    }
}

/// An engine whose pass hands each binding's read, with the one before it, to `replace`.
fn tampering(replace: fn(&mut BodyBuilder, &[Inst])) -> Engine {
    let pass = Module::pass("tamper", move |module, _| {
        module.rewrite(|old, function, code| {
            let mut reads = Vec::new();
            for &inst in old.code(function) {
                if inst.intrinsic() == Some(Intrinsic::EXTERN_GET) {
                    reads.push(inst);
                    replace(code, &reads);
                } else {
                    code.keep(&[inst]);
                }
            }
            Ok(())
        })
    });
    Engine::builder(Dialect::default()).add_stage(pass).build().unwrap()
}

#[test]
fn no_pass_makes_a_rule_read_data_as_another_type() {
    const TEXT: &str = "fn size(a: Address) (len(a.country)); len(items) + size(billing)";
    let confusing = tampering(|code, reads| _ = code.keep(&reads[..1]));
    assert_eq!(confusing.rule::<Order, i64>(TEXT).unwrap_err()[0].code, Code::Internal);
    let nulling =
        tampering(|code, _| _ = code.push(Constant::zero(Type::Ref))).rule::<Order, i64>(TEXT).unwrap();
    with_order(|order| assert_eq!(nulling.run(order).unwrap_err().kind(), TrapKind::Unreachable));
    let harmless =
        tampering(|code, reads| _ = code.keep(&reads[reads.len() - 1..])).rule::<Order, i64>(TEXT).unwrap();
    with_order(|order| assert_eq!(harmless.run(order).unwrap(), 4));
}

#[test]
fn a_string_equals_a_literal_only_if_every_byte_does() {
    let text = "abcdefghijklmnopqrstuvwxyz0123456789";
    for engine in engines_with("full-default", |builder| builder) {
        for length in [0, 1, 2, 3, 4, 7, 8, 9, 16, 23, 32, 33] {
            let literal = &text[..length];
            let rule = engine.rule::<Address, bool>(format!("country == {literal:?}")).unwrap();
            let changed = (0..length).map(|at| format!("{}_{}", &literal[..at], &literal[at + 1..]));
            for country in changed.chain((0..text.len()).map(|end| text[..end].to_owned())) {
                let expected = country == literal;
                assert_eq!(rule.run(&Address { country, zip: None }).unwrap(), expected, "{literal}");
            }
        }
    }
}

#[test]
fn an_integer_of_any_width_keeps_its_value_or_traps() {
    macro_rules! check {
        ($($ty:ty)*) => {$({
            #[derive(Bindings)]
            struct Fields {
                before: u8,
                #[binding(mutable)]
                value: $ty,
                after: u8,
                new: i64,
            }
            for engine in engines_with("full-default", |builder| builder) {
                let (read, write) = (engine.rule::<Fields, i64>("value"), engine.rule::<Fields, ()>("value = new"));
                let (read, write) = (read.unwrap(), write.unwrap());
                for value in [<$ty>::MIN, <$ty>::MAX / 2, <$ty>::MAX, 1] {
                    let outcome = read.run_mut(&mut Fields { before: 7, value, after: 7, new: 0 });
                    assert_eq!(outcome.ok(), i64::try_from(value).ok(), "{value}");
                }
                let bounds = [7, 8, 15, 16, 31, 32].map(|bits| [(1 << bits) - 1, 1 << bits, -(1 << bits), -(1 << bits) - 1]);
                for new in bounds.as_flattened().iter().copied().chain([0, -1, i64::MIN, i64::MAX]) {
                    let mut fields = Fields { before: 7, value: 9, after: 7, new };
                    let (outcome, fitting) = (write.run_mut(&mut fields), <$ty>::try_from(new).ok());
                    assert_eq!(outcome.err().map(|trap| trap.kind()), fitting.is_none().then_some(TrapKind::IntegerOverflow));
                    assert_eq!((fields.before, fields.value, fields.after), (7, fitting.unwrap_or(9), 7), "{new}");
                }
            }
        })*};
    }
    check!(i8 u8 i16 u16 i32 u32 i64 u64 i128 u128 isize usize);
}

#[test]
fn a_rule_assigns_to_strings_and_decimals() {
    #[derive(Bindings)]
    struct Verdict {
        #[binding(mutable)]
        reason: String,
        #[binding(mutable)]
        fee: Decimal,
    }
    for engine in engines_with("business", |builder| builder) {
        let text = r#"let old = reason; reason = "over the limit, " + "and far over"; fee -= 0.25; reason = reason + old; old"#;
        let mut verdict = Verdict { reason: "!".into(), fee: Decimal::new(10, 2) };
        assert_eq!(engine.rule::<Verdict, String>(text).unwrap().run_mut(&mut verdict).unwrap(), "!");
        assert_eq!(
            (&*verdict.reason, verdict.fee.to_string()),
            ("over the limit, and far over!", "-0.15".to_owned())
        );
    }
}

#[test]
fn a_struct_that_is_a_host_type_too_stays_an_object_behind_a_pointer() {
    #[derive(Bindings)]
    struct Account {
        balance: f64,
    }
    #[host]
    impl Account {
        fn doubled(&self) -> f64 {
            2.0 * self.balance
        }
    }
    #[derive(Bindings)]
    struct Accounts<'a> {
        lent: &'a Account,
        own: Account,
    }
    for engine in engines_with("full-default", |builder| builder.host::<Account>()) {
        let rule = engine.rule::<Accounts, f64>("lent.doubled() + own.balance").unwrap();
        assert_eq!(
            rule.run(&Accounts { lent: &Account { balance: 4.0 }, own: Account { balance: 1.0 } }).unwrap(),
            9.0
        );
    }
}

#[test]
fn decimals_and_dates_cross_every_way_of_calling() {
    let (price, day) = (Decimal::new(-1999, 2), Date::constant(2026, 12, 24));
    let late = HostFn::new("late", |fee: Decimal, label: &str, due: Date| {
        fee * Decimal::from(due.day() as usize + label.len())
    });
    for engine in engines_with("business", |builder| builder.function(late.clone())) {
        let formula = engine.formula::<(Date, Decimal, &str, Decimal), Decimal>(
            "late(a, s, d + 1) + b",
            ["d", "a", "s", "b"],
        );
        assert_eq!(
            formula.unwrap().call((day, price, "12345", Decimal::ONE)).unwrap(),
            Decimal::new(-59870, 2)
        );
        assert_eq!(engine.formula::<(Decimal,), Decimal>("a", ["a"]).unwrap().call((price,)).unwrap(), price);
        assert_eq!(
            engine.formula::<(Date,), Date>("d", ["d"]).unwrap().call((Date::MIN,)).unwrap(),
            Date::MIN
        );

        let inputs = [HostInput::new("a", Type::Dec).mutable(), HostInput::new("d", Type::Date).mutable()];
        let (script, mut values) =
            (engine.script("a *= 2; d += 8; a / 4", inputs).unwrap(), [price.into(), day.into()]);
        assert_eq!(script.run(&mut values).unwrap(), Some(Decimal::new(-9995, 3).into()));
        assert_eq!(values, [Decimal::new(-3998, 2).into(), Date::constant(2027, 1, 1).into()]);

        let (batch, mut results) =
            (engine.batch::<(Decimal, i32), Decimal>("a * n", ["a", "n"]), [Decimal::ZERO; 2]);
        batch.unwrap().run((&[price, Decimal::ONE], &[2, 3]), &mut results).unwrap();
        assert_eq!(results, [Decimal::new(-3998, 2), 3.into()]);
    }
}

#[test]
fn one_call_checks_a_rule_against_its_inputs_and_its_result() {
    let engine = &engines()[0];
    let summary = engine.validate_rule::<Order, bool>("len(items) > 7 / 2").unwrap();
    assert_eq!((summary.used_inputs, summary.warnings[0].code), (vec![2], Code::InexactDivision));
    let errors = engine
        .validate_rule::<Order, bool>("let a = 7 / 2\nlet b = billing.zipp\nlet c = paid + a\nnote")
        .unwrap_err();
    let codes = Vec::from_iter(errors.iter().map(|error| error.code));
    assert_eq!(codes, [Code::InexactDivision, Code::UnknownName, Code::MayBeMissing, Code::TypeMismatch]);
    assert_eq!(engine.validate_as("7 / 2", &[], None).unwrap_err().len(), 2);
    assert_eq!(engine.script("1", Order::inputs()).unwrap_err()[0].code, Code::Unsupported);
}
