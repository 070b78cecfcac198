//! A shop lets its staff write pricing rules, in a language without loops.

use airloom::{Bindings, Dialect, Engine, Error, host};

const DIALECT: &str = "\
dialect Pricing
use ArithmeticCore,ConditionsCore,VariablesCore,SafeMathFunctions,Strings
exclude Loops,Labels
";

#[derive(Bindings)]
struct Order<'a> {
    price: f64,
    count: f64,
    country: &'a str,
    #[binding(mutable)]
    free_shipping: bool,
}

#[host(pure)]
fn vat(country: &str) -> Result<f64, String> {
    match country {
        "DE" => Ok(0.19),
        "SE" => Ok(0.25),
        _ => Err(format!("no rate is known for {country}")),
    }
}

const RULE: &str = "\
let net = price * count * (if count >= 10 then 0.9 else 1)
free_shipping = net > 500
round(net * (1 + vat(country)), 2)
";

fn main() -> Result<(), Error> {
    let engine = Engine::builder(Dialect::parse(&DIALECT.into())?).host::<vat>().build()?;

    // When a rule is saved, its author sees what is wrong with it.
    for mistake in ["prize * count", "while price > 1 (free_shipping = true)"] {
        println!("{}", engine.validate(mistake, &Order::inputs()).expect_err("it is refused"));
    }

    let rule = engine.rule::<Order, f64>(RULE)?;
    let mut order = Order { price: 80.0, count: 10.0, country: "SE", free_shipping: false };
    assert_eq!(rule.run_mut(&mut order)?, 900.0);
    assert!(order.free_shipping);

    order.country = "XX";
    println!("{}", rule.run_mut(&mut order).expect_err("the host function fails"));
    Ok(())
}

#[test]
fn runs() {
    main().unwrap();
}
