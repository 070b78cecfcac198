//! Rules on JSON, under a schema that is built by hand or read from JSON Schema.

use airloom::engine::json::{JsonError, Schema};
use airloom::{Date, Decimal};
use serde_json::json;

use super::*;

/// What a rule gives on every engine, and on both the value and its text.
#[track_caller]
fn outcome(text: &str, schema: &Schema, object: serde_json::Value) -> String {
    let shown = |outcome: Result<Option<Value>, JsonError>| match outcome {
        Ok(value) => value.unwrap().to_string(),
        Err(JsonError::Data(error)) => error.message,
        Err(other) => panic!("{other}"),
    };
    let outcomes = engines_with("full-default", |builder| builder).into_iter().flat_map(|engine| {
        let rule = engine.json_rule(text, schema).unwrap_or_else(|errors| panic!("{errors}"));
        [shown(rule.run(&object)), shown(rule.run_text(&object.to_string()))]
    });
    outcomes.reduce(|first, other| (first == other).then_some(first).expect("all agree")).unwrap()
}

#[test]
fn a_schema_by_hand_converts_what_the_rule_reads_and_names_what_does_not_fit() {
    let item =
        ValueType::record([("price", Type::Dec.into()), ("qty", Type::I32.into()), ("kg", Type::F64.into())]);
    let schema = Schema::new([
        ("items", ValueType::list(item)),
        ("coupon", ValueType::optional(ValueType::record([("amount", Type::Dec.into())]))),
        ("due", Type::Date.into()),
        ("unread", Type::Bool.into()),
    ]);
    let total = |object| outcome("sum(items, i => i.price * i.qty) - coupon.amount ?? 0", &schema, object);
    assert_eq!(
        total(json!({ "items": [{ "price": 19.99, "qty": 3 }], "coupon": { "amount": 0.1 } })),
        "59.87"
    );
    assert_eq!(total(json!({ "items": [], "coupon": null, "unread": 5 })), "0");
    assert_eq!(total(json!({ "items": [{ "price": u64::MAX, "qty": 1.0 }] })), "18446744073709551615");
    assert_eq!(
        total(json!({ "items": [{ "price": 1, "qty": 1 }, { "prise": 1 }] })),
        "`items[1].price` is missing; did you mean `prise`?"
    );
    assert_eq!(
        total(json!({ "items": [{ "price": "1", "qty": 1 }] })),
        "`items[0].price` must be a number, not a string"
    );
    assert_eq!(
        total(json!({ "items": [{ "price": 1, "qty": 2.5 }] })),
        "`items[0].qty` is a number that no i32 holds"
    );
    assert_eq!(total(json!({ "items": [null] })), "`items[0]` is null");
    assert_eq!(total(json!({ "items": {} })), "`items` must be a list, not an object");
    assert_eq!(total(json!([1])), "the input must be an object, not a list");
    assert_eq!(outcome("items[0].kg * 2", &schema, json!({ "items": [{ "kg": 0.1 }] })), "0.2");
    assert_eq!(outcome("due + 8", &schema, json!({ "due": "2026-12-24" })), "2027-01-01");
    assert_eq!(
        outcome("due", &schema, json!({ "due": "24/12/2026" })),
        "`due` is no date of the form YYYY-MM-DD"
    );

    let fixed = schema.with_constant("due", Date::constant(2026, 1, 1)).with_constant("who", "me");
    assert_eq!(outcome("if year(due) == 2026 then who else \"\"", &fixed, json!({ "due": 5 })), "me");
}

#[test]
fn json_schema_gives_the_types() {
    let schema = Schema::from_json_schema(&json!({
        "type": "object",
        "properties": {
            "id": { "type": "integer" },
            "note": { "type": ["string", "null"] },
            "tier": { "enum": ["gold", "plain"] },
            "ship": { "anyOf": [{ "$ref": "#/$defs/Address" }, { "type": "null" }] },
            "bill": { "$ref": "#/$defs/Address" },
            "mixed": { "type": ["string", "number"] },
            "days": { "type": "array", "items": { "type": "string", "format": "date" } },
        },
        "required": ["id", "note", "tier", "ship", "bill", "days"],
        "$defs": { "Address": {
            "properties": { "zip": { "type": "string" }, "next": { "$ref": "#/$defs/Address" } },
            "required": ["zip"],
        } },
    }))
    .unwrap();
    let types = Vec::from_iter(schema.inputs().iter().map(|input| format!("{}: {}", input.name, input.ty)));
    assert_eq!(
        types,
        [
            "bill: Address",
            "days: [date]",
            "id: dec",
            "mixed: untyped JSON?",
            "note: str?",
            "ship: Address?",
            "tier: str"
        ]
    );
    let text = r#"fn zip(a: Address) (a.zip); zip(ship ?? bill) + (if has(mixed) and has(bill.next) then tier else "")"#;
    let object = json!({ "ship": null, "bill": { "zip": "111", "next": 7 }, "mixed": [], "tier": "gold" });
    assert_eq!(outcome(text, &schema, object), "111gold");
    assert_eq!(outcome("id", &schema, json!({ "id": 1.5 })), "`id` must be a whole number");
    let engine = Engine::default();
    assert_eq!(engine.json_rule("note", &schema).unwrap_err()[0].code, Code::MayBeMissing);
    assert_eq!(engine.json_rule("notes ?? \"\"", &schema).unwrap_err()[0].code, Code::UnknownName);
    assert_eq!(engine.json_rule_as("id", &schema, Type::Bool).unwrap_err()[0].code, Code::TypeMismatch);
}

#[test]
fn a_schema_that_cannot_be_used_says_why() {
    let cause = |schema| Schema::from_json_schema(&schema).unwrap_err().to_string();
    assert!(cause(json!({ "type": "array" })).contains("must describe an object"));
    assert!(
        cause(json!({ "properties": { "a": { "type": "text" } } }))
            .contains("at `a`: there is no type `text`")
    );
    assert!(cause(json!({ "properties": { "a": { "$ref": "other.json" } } })).contains("`other.json`"));
    let doubling = (0..40).map(|level| {
        let next = json!({ "$ref": format!("#/$defs/{}", level + 1) });
        (level.to_string(), json!({ "properties": { "a": next, "b": next } }))
    });
    let definitions = serde_json::Map::from_iter(doubling.chain([("40".to_owned(), json!({}))]));
    assert!(cause(json!({ "$ref": "#/$defs/0", "$defs": definitions })).contains("more than 1048576 types"));

    #[derive(Bindings)]
    struct InRust {
        numbers: Vec<u8>,
    }
    let borrowed = Schema::new(InRust::inputs().into_iter().map(|input| (input.name, input.ty)));
    assert_eq!(
        Engine::default().json_rule("sum(numbers)", &borrowed).unwrap_err()[0].code,
        Code::Unsupported
    );
}

#[test]
fn text_keeps_every_digit_and_its_mistakes_have_positions() {
    let schema = Schema::new([("a", Type::Dec.into()), ("s", ValueType::optional(Type::Str))]);
    let rule = Engine::default().json_rule("a + len(s ?? \"\")", &schema).unwrap();
    let exact: Decimal = "12345678901234567892.50".parse().unwrap();
    assert_eq!(
        rule.run_text("\u{feff}{\"\\u0061\": 12345678901234567890.50, \"s\": \"\\ud83d\\ude00\\n\"}")
            .unwrap(),
        Some(exact.into())
    );
    let error = |text: &str| rule.run_text(text).unwrap_err().to_string();
    assert_eq!(error("{\"a\": 1,\n \"ö\": {\"b\": 1, \"b\": 2}}"), "line 2, column 21: duplicate member `b`");
    assert!(
        error("{\"a\": 1,\r\n\"big\": 1e29}")
            .starts_with("line 2, column 8: no decimal holds the number 1e29 of `big`")
    );
    for text in ["", "{\"a\": 1,}", "{\"a\": NaN}", "{\"a\": 01}", "{\"a\": 1} 2", "{\"a\": -}", "{'a': 1}"] {
        assert!(error(text).contains("this is not JSON"), "{text}: {}", error(text));
    }
    let nested = |depth| format!("{{\"a\": 1, \"deep\": {}{}}}", "[".repeat(depth), "]".repeat(depth));
    assert!(rule.run_text(&nested(127)).is_ok() && error(&nested(1 << 20)).contains("past the limit of 128"));
}
