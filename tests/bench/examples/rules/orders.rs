//! Rules on an order with ten items. The other engines get their own form of each order beforehand, untimed.

use std::hint::black_box;

use airloom::catalog::Type;
use airloom::engine::json::Schema;
use airloom::{Bindings, Decimal, Engine, Value, ValueType};
use serde_json::json;

use crate::{Contender, race};

#[derive(Bindings)]
struct Customer {
    country: String,
    roles: Vec<String>,
}

/// Declares an order whose prices have this type, and what the rule means for it.
macro_rules! orders {
    ($order:ident, $item:ident, $price:ty, $total:expr) => {
        #[derive(Bindings)]
        struct $item {
            price: $price,
            qty: i32,
        }

        #[derive(Bindings)]
        struct $order {
            customer: Customer,
            items: Vec<$item>,
            limit: $price,
        }

        impl $order {
            fn is_approved(&self) -> bool {
                let Customer { country, roles } = &self.customer;
                (country == "SE" || country == "DE")
                    && roles.iter().any(|role| role == "buyer")
                    && $total(&self.items) <= self.limit
            }
        }
    };
}

orders!(ExactOrder, ExactItem, Decimal, |items: &[ExactItem]| items
    .iter()
    .map(|it| it.price * Decimal::from(it.qty))
    .sum::<Decimal>());
orders!(FloatOrder, FloatItem, f64, |items: &[FloatItem]| items
    .iter()
    .map(|it| it.price * f64::from(it.qty))
    .sum::<f64>());

const WIST: &str = r#"customer.country in ["SE", "DE"] and "buyer" in customer.roles and sum(items, i => i.price * i.qty) <= limit"#;
const ZEN: &str = "customer.country in ['SE', 'DE'] and 'buyer' in customer.roles and sum(map(items, #.price * #.qty)) <= limit";
const ITEMS: i32 = 10;

/// CEL has no sum, so the ten terms are written out, which spares it a loop. It has no decimals either.
fn cel_text() -> String {
    let terms =
        Vec::from_iter((0..ITEMS).map(|index| format!("items[{index}].price * double(items[{index}].qty)")));
    format!("customer.country in ['SE', 'DE'] && 'buyer' in customer.roles && {} <= limit", terms.join(" + "))
}

fn in_place<'a, B: Bindings + 'a>(
    orders: &'a [B],
    expected: &[bool],
    in_rust: fn(&B) -> bool,
) -> Vec<Contender<'a>> {
    let (rule, in_rust) = (Engine::default().rule::<B, bool>(WIST).unwrap(), black_box(in_rust));
    vec![
        Contender::new("Rust", orders, expected.to_vec(), in_rust),
        Contender::new("Airloom, on the struct", orders, expected.to_vec(), move |order| {
            rule.run(order).unwrap()
        }),
    ]
}

pub fn run() {
    let customer = |order: i32| Customer {
        country: ["SE", "DE"][order as usize % 2].to_owned(),
        roles: ["viewer", "buyer"].map(str::to_owned).into(),
    };
    let items =
        |order: i32| (0..ITEMS).map(move |item| (199 + 37 * order + 101 * item, 1 + (order + item) % 4));
    let exact =
        Vec::from_iter((0..100).map(|order| {
            ExactOrder {
                customer: customer(order),
                items: items(order)
                    .map(|(cents, qty)| ExactItem { price: Decimal::new(cents.into(), 2), qty })
                    .collect(),
                limit: Decimal::from(600),
            }
        }));
    let floats = Vec::from_iter((0..100).map(|order| FloatOrder {
        customer: customer(order),
        items: items(order).map(|(cents, qty)| FloatItem { price: f64::from(cents) / 100.0, qty }).collect(),
        limit: 600.0,
    }));
    let as_json = Vec::from_iter(floats.iter().map(|order| {
        json!({
            "customer": { "country": order.customer.country, "roles": order.customer.roles },
            "items": Vec::from_iter(order.items.iter().map(|item| json!({ "price": item.price, "qty": item.qty }))),
            "limit": order.limit,
        })
    }));
    let expected = Vec::from_iter(exact.iter().map(ExactOrder::is_approved));
    assert!(expected.contains(&true) && expected.contains(&false));

    let schema = Schema::new([
        (
            "customer",
            ValueType::record([("country", Type::Str.into()), ("roles", ValueType::list(Type::Str))]),
        ),
        (
            "items",
            ValueType::list(ValueType::record([("price", Type::Dec.into()), ("qty", Type::I32.into())])),
        ),
        ("limit", Type::Dec.into()),
    ]);
    let on_json = Engine::default().json_rule(WIST, &schema).unwrap();
    let (zen, mut machine) =
        (zen_expression::compile_expression(ZEN).unwrap(), zen_expression::vm::VM::new());
    let for_zen = Vec::from_iter(as_json.iter().map(zen_expression::Variable::from));
    let mut contenders = in_place(&exact, &expected, ExactOrder::is_approved);
    contenders.extend([
        Contender::new("Airloom, on serde_json", &as_json, expected.clone(), |order| {
            on_json.run(order).unwrap() == Some(Value::Bool(true))
        }),
        Contender::new("zen-expression", &for_zen, expected.clone(), |order| {
            zen.evaluate_with(order.clone(), &mut machine).unwrap().as_bool().unwrap()
        }),
    ]);
    race("An order with decimal prices", contenders);

    let cel = cel::Program::compile(&cel_text()).unwrap();
    let for_cel = Vec::from_iter(as_json.iter().map(|order| {
        let mut context = cel::Context::default();
        order
            .as_object()
            .unwrap()
            .iter()
            .for_each(|(name, value)| context.add_variable(name, value).unwrap());
        context
    }));
    let mut contenders = in_place(&floats, &expected, FloatOrder::is_approved);
    contenders
        .push(Contender::new("cel", &for_cel, expected, |order| cel.execute(order).unwrap() == true.into()));
    race("An order with float prices", contenders);
}
