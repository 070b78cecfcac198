//! Rules on JSON, under a schema that is built by hand or read from JSON Schema.

use airloom::engine::json::{Inference, InferredRule, JsonError, Schema};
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
    let empty = Value::Other(airloom::catalog::Constant::zero(Type::Str));
    assert_eq!(outcome("who", &fixed.with_constant("who", empty), json!({})), "");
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
    assert!(cause(json!({ "properties": { "a": { "$ref": "#/none" } } })).contains("`#/none`"));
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

/// The schema of an object that has all of these members.
fn schema_of(members: serde_json::Value, definitions: serde_json::Value) -> Schema {
    let required = Vec::from_iter(members.as_object().unwrap().keys());
    Schema::from_json_schema(&json!({ "properties": members, "required": required, "$defs": definitions }))
        .unwrap()
}

fn to(definition: &str) -> serde_json::Value {
    json!({ "$ref": format!("#/$defs/{definition}") })
}

#[track_caller]
fn refusal(text: &str, schema: &Schema) -> String {
    Engine::default().json_rule(text, schema).unwrap_err()[0].message.clone()
}

#[test]
fn choices_of_one_scalar_have_its_type() {
    let (number, none) = (json!({ "type": "number" }), json!({ "type": "null" }));
    let (text, day) = (json!({ "type": "string" }), json!({ "type": "string", "format": "date" }));
    let digits = json!({ "type": "string", "pattern": "^[0-9.]+$" });
    let definitions =
        json!({ "Tier": { "enum": ["a", "b"] }, "a b/ö": text, "Loop": { "anyOf": [to("Loop"), text] } });
    for (member, ty) in [
        (json!({ "anyOf": [number, digits] }), "dec"),
        (json!({ "anyOf": [number, digits, none] }), "dec?"),
        (json!({ "anyOf": [{ "type": "integer" }, number] }), "dec"),
        (json!({ "oneOf": [{ "const": "c" }, to("Tier")] }), "str"),
        (json!({ "oneOf": [{ "const": "c" }, { "const": null }] }), "str?"),
        (json!({ "anyOf": [day, text] }), "str"),
        (json!({ "allOf": [text, day] }), "date"),
        (to("a%20b~1%C3%B6"), "str"),
        (to("Loop"), "str"),
        (json!({ "anyOf": [number, text] }), "untyped JSON?"),
        (json!({ "anyOf": [text, {}] }), "untyped JSON?"),
        (json!({ "$ref": "other.json#/a" }), "untyped JSON?"),
    ] {
        let schema = schema_of(json!({ "x": member }), definitions.clone());
        assert_eq!(schema.inputs()[0].ty.to_string(), ty, "{member}");
    }
    let schema = schema_of(json!({ "p": { "anyOf": [number, digits] } }), json!({}));
    let doubled = |price| outcome("p * 2", &schema, json!({ "p": price }));
    assert_eq!(
        [doubled(json!(1.25)), doubled(json!("-19.90")), doubled(json!("1E+2"))],
        ["2.50", "-39.80", "200"]
    );
    for text in ["", ".", "1,5", "NaN", "1e40"] {
        assert!(doubled(json!(text)).starts_with("`p` is a string that holds no decimal number"), "{text}");
    }
}

#[test]
fn the_parts_of_all_of_merge_their_members() {
    let (number, whole) = (json!({ "type": "number" }), json!({ "type": "integer" }));
    let schema = schema_of(
        json!({
            "plain": to("Base"),
            "typed": { "type": "object", "allOf": [to("Base")] },
            "beside": { "allOf": [to("Base")], "properties": { "c": number }, "required": ["b", "c"] },
            "parts": { "allOf": [{ "required": ["b"] }, to("Base"), { "properties": { "a": whole } }] },
        }),
        json!({ "Base": { "properties": { "a": number, "b": number }, "required": ["a"] } }),
    );
    let all = json!({ "a": 1.5, "b": 2, "c": 3 });
    let run =
        |text| outcome(text, &schema, json!({ "plain": all, "typed": all, "beside": all, "parts": all }));
    assert_eq!(run("fn a(x: Base) (x.a); a(plain) + a(typed)"), "3.0");
    assert_eq!(run("beside.a + beside.b + beside.c + parts.b"), "8.5");
    assert_eq!(run("parts.a"), "`parts.a` must be a whole number");
    assert_eq!(refusal("typed.b", &schema), "`typed.b` may be missing");
}

#[test]
fn definitions_that_lead_to_each_other_do_not_depend_on_their_order() {
    let with = |member: &str, other| json!({ "properties": { "n": { "type": "number" }, member: to(other) }, "required": ["n"] });
    let definitions = json!({ "User": with("team", "Team"), "Team": with("owner", "User") });
    for (user, team) in [("a", "b"), ("b", "a")] {
        let schema = schema_of(json!({ user: to("User"), team: to("Team") }), definitions.clone());
        let object =
            json!({ user: { "n": 1, "team": { "n": 20 } }, team: { "n": 4, "owner": { "n": 300 } } });
        let text = format!("fn n(u: User) (u.n); n({user}) + ({user}.team.n ?? 0) + ({team}.owner.n ?? 0)");
        assert_eq!(outcome(&text, &schema, object), "321");
        assert!(refusal(&format!("{user}.team.owner.n ?? 0"), &schema).contains("no single type"));
    }

    let mut members = serde_json::Map::from_iter((0..14).map(|n| (format!("m{n}"), to(&format!("m{n}")))));
    members.insert("n".to_owned(), json!({ "type": "number" }));
    let dense =
        serde_json::Map::from_iter((0..14).map(|n| (format!("m{n}"), json!({ "properties": members }))));
    let schema = schema_of(members.into(), dense.into());
    let object = json!({ "m0": { "m9": { "m1": { "n": 1 } } }, "m9": { "m1": { "m0": { "n": 2 } } } });
    let rule = Engine::default().json_rule("(m0.m9.m1.n ?? 0) + (m9.m1.m0.n ?? 0)", &schema).unwrap();
    assert_eq!(rule.run(&object).unwrap().unwrap().to_string(), "3");
}

#[test]
fn a_member_of_no_single_type_is_called_so() {
    let schema = schema_of(json!({ "x": {}, "all": { "type": "array" } }), json!({}));
    for text in ["x", "x + 1", "x ?? 0", "x.a", "x[0]", "len(x)", "if x then 1 else 2"] {
        assert_eq!(refusal(text, &schema), "the schema gives `x` no single type that Wist has", "{text}");
    }
    assert_eq!(
        refusal("1 in all", &schema),
        "the schema gives an element of `all` no single type that Wist has"
    );
}

#[test]
fn a_member_that_shows_late_with_the_guessed_type_needs_no_new_code() {
    let (engine, text) = (Engine::default(), "(a ?? 0) + (b ?? 0)");
    let mut rule = InferredRule::new(&engine, text.into(), Schema::default(), Inference::Stream).unwrap();
    rule.run_text(r#"{"a": 1}"#).unwrap();
    let first = rule.compiled().unwrap().clone();
    assert_eq!(rule.run_text(r#"{"b": 2}"#).unwrap().unwrap().to_string(), "2");
    assert!(std::ptr::eq(first.summary(), rule.compiled().unwrap().summary()));
}
