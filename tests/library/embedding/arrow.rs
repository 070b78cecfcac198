//! Rules on Arrow's arrays.

use airloom::engine::columns::arrow;
use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float64Array, Int8Array, Int32Array,
    LargeStringArray, RecordBatch, StringArray, StringViewArray, UInt32Array, UInt64Array,
};

use super::*;

fn decimals(digits: Vec<Option<i128>>, scale: i8) -> ArrayRef {
    Arc::new(Decimal128Array::from(digits).with_precision_and_scale(38, scale).unwrap())
}

/// Its first row is cut off, so that each array has an offset.
fn batch() -> RecordBatch {
    let columns: [(&str, ArrayRef); 12] = [
        ("price", Arc::new(Float64Array::from(vec![Some(9.0), Some(1.5), None, Some(4.0)]))),
        ("count", Arc::new(Int8Array::from(vec![9, -2, 0, 4]))),
        ("wide", Arc::new(UInt32Array::from(vec![9, u32::MAX, 1, 2]))),
        ("huge", Arc::new(UInt64Array::from(vec![0, 0, u64::MAX, 0]))),
        ("open", Arc::new(BooleanArray::from(vec![None, Some(true), Some(false), None]))),
        ("land", Arc::new(StringArray::from(vec![Some("x"), None, Some("SE"), Some("DE")]))),
        ("large", Arc::new(LargeStringArray::from(vec!["x", "a", "b", "c"]))),
        ("view", Arc::new(StringViewArray::from(vec!["x", "", "a text of more than twelve bytes", "ö"]))),
        ("day", Arc::new(Date32Array::from(vec![0, 20811, 0, -1]))),
        ("net", decimals(vec![Some(i128::MAX / 2), Some(1999), None, Some(-50)], 2)),
        ("vast", decimals(vec![None, None, None, Some(10i128.pow(37))], 2)),
        ("blob", Arc::new(BinaryArray::from_vec(vec![b""; 4]))),
    ];
    RecordBatch::try_from_iter(columns).unwrap().slice(1, 3)
}

#[test]
fn arrays_go_in_and_come_out() {
    let batch = batch();
    let inputs = arrow::inputs(&batch.schema());
    assert!(inputs.len() == 11 && inputs.iter().all(|input| input.name != "blob"));
    let cases: [(&str, ArrayRef); 5] = [
        ("(price ?? 0) * count + wide", Arc::new(Float64Array::from(vec![4294967292.0, 1.0, 18.0]))),
        ("open ?? true", Arc::new(BooleanArray::from(vec![true, false, true]))),
        (
            r#"(land ?? "-") + large + view"#,
            Arc::new(StringArray::from(vec!["-a", "SEba text of more than twelve bytes", "DEcö"])),
        ),
        ("day + count", Arc::new(Date32Array::from(vec![20809, 0, 3]))),
        ("(net ?? 7) * 1.5", decimals(vec![Some(29985), Some(10500), Some(-750)], 3)),
    ];
    for engine in engines() {
        for (text, expected) in &cases {
            assert_eq!(
                &engine.column_rule(*text, &inputs).unwrap().run_arrow(&batch).unwrap(),
                expected,
                "{text}"
            );
        }
    }
}

#[test]
fn a_failing_row_is_null_and_a_value_that_no_rule_holds_is_named() {
    let (batch, engine) = (batch(), &engines()[0]);
    let rule = |text| engine.column_rule(text, &arrow::inputs(&batch.schema())).unwrap();
    let (results, failures) = rule("8 / count").run_arrow_collecting(&batch).unwrap();
    assert_eq!(
        (&results, failures[0].row),
        (&(Arc::new(Int32Array::from(vec![Some(-4), None, Some(2)])) as ArrayRef), 1)
    );
    let error = |text, batch: &RecordBatch| rule(text).run_arrow(batch).unwrap_err().to_string();
    assert_eq!(error("huge", &batch), "the column `huge` has a value in row 1 that a rule cannot hold");
    assert_eq!(error("vast ?? 0", &batch), "the column `vast` has a value in row 2 that a rule cannot hold");
    assert_eq!(error("count", &batch.project(&[0]).unwrap()), "the column `count` is not given");
}

#[test]
fn a_value_that_no_rule_holds_fails_only_its_row_when_collecting() {
    let columns: [(&str, ArrayRef); 3] = [
        ("n", Arc::new(UInt64Array::from(vec![u64::MAX, 1, 0, 1, 2, u64::MAX, 1]))),
        ("day", Arc::new(Date32Array::from(vec![0, 0, 0, i32::MAX, 0, i32::MIN, 0]))),
        ("net", decimals([1, 1, 1, 1, 1, 1, 10i128.pow(37)].map(Some).into(), 0)),
    ];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    for engine in engines() {
        let rule = engine.column_rule("8 / n > 4 and year(day) > net", &arrow::inputs(&batch.schema()));
        let (results, failures) = rule.unwrap().run_arrow_collecting(&batch).unwrap();
        let expected = BooleanArray::from(vec![None, Some(true), None, None, Some(false), None, None]);
        assert_eq!(&results, &(Arc::new(expected) as ArrayRef));
        assert_eq!(
            Vec::from_iter(failures.iter().map(|it| (it.row, it.trap.kind()))),
            [
                (0, TrapKind::IntegerOverflow),
                (2, TrapKind::DivideByZero),
                (3, TrapKind::DateOutOfRange),
                (5, TrapKind::IntegerOverflow),
                (6, TrapKind::DecimalOverflow),
            ]
        );
    }
}
