//! Decimal formulas beside rust_decimal called by hand, with the same checks for overflow.

use std::hint::black_box;

use airloom::{Decimal, Engine};
use rust_decimal::RoundingStrategy::MidpointAwayFromZero;

use crate::{Contender, race};

type Inputs = (Decimal, Decimal, Decimal);

const HUNDRED: Decimal = Decimal::ONE_HUNDRED;

fn formula(text: &str, inputs: &[Inputs], by_hand: fn(Inputs) -> Option<Decimal>) {
    let formula = Engine::default().formula::<Inputs, Decimal>(text, ["price", "count", "rate"]).unwrap();
    let (by_hand, expected) =
        (black_box(by_hand), Vec::from_iter(inputs.iter().map(|&it| by_hand(it).unwrap())));
    let contenders = vec![
        Contender::new("rust_decimal", inputs, expected.clone(), |&it| by_hand(it).unwrap()),
        Contender::new("Airloom", inputs, expected, |&it| formula.call(it).unwrap()),
    ];
    race(text, contenders);
}

pub fn run() {
    let row = |index: i64| {
        (Decimal::new(199 + index * 37, 2), Decimal::from(1 + index % 7), Decimal::new(index % 30, 2))
    };
    let inputs = Vec::from_iter((0..500).map(row));
    formula("price * count * (1 - rate) + price * 0.25", &inputs, |(price, count, rate)| {
        let net = price.checked_mul(count)?.checked_mul(Decimal::ONE.checked_sub(rate)?)?;
        net.checked_add(price.checked_mul(Decimal::new(25, 2))?)
    });
    formula("round(price * count * (1 - rate / 100) * 1.19, 2)", &inputs, |(price, count, rate)| {
        let net =
            price.checked_mul(count)?.checked_mul(Decimal::ONE.checked_sub(rate.checked_div(HUNDRED)?)?)?;
        Some(net.checked_mul(Decimal::new(119, 2))?.round_dp_with_strategy(2, MidpointAwayFromZero))
    });
    formula("round((rate - price) / count * 1.19, 2)", &inputs, |(price, count, rate)| {
        let share = rate.checked_sub(price)?.checked_div(count)?;
        Some(share.checked_mul(Decimal::new(119, 2))?.round_dp_with_strategy(2, MidpointAwayFromZero))
    });
}
