//! `airloom eval --lines` beside jq, as whole processes.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

const WIST: &str = r#"country in ["SE", "DE"] and sum(items, i => i.price * i.qty) - (coupon ?? 0) > 40.005"#;
const JQ: &str = r#"(.country == "SE" or .country == "DE") and (([.items[] | .price * .qty] | add) - (.coupon // 0) > 40.005)"#;
const RUNS: usize = 3;

fn write_orders(path: &Path, count: u64) {
    let mut file = BufWriter::new(File::create(path).unwrap());
    for order in 0..count {
        let item = |at: u64| {
            format!(r#"{{"sku":"A-{at}","price":{}.{:02},"qty":{}}}"#, (order + at) % 17, order % 100, 1 + at)
        };
        let (items, country) = ([0, 1, 2].map(item).join(","), ["SE", "DE", "FR"][order as usize % 3]);
        let coupon = if order % 5 == 4 { r#","coupon":2.50"# } else { "" };
        writeln!(file, r#"{{"id":{order},"country":"{country}","items":[{items}]{coupon}}}"#).unwrap();
    }
    file.flush().unwrap();
}

/// The seconds that it takes, and its greatest resident memory in MiB. That is watched, since the figure which `wait4`
/// gives is at least this process's own.
fn measure(command: &mut Command, results: &Path) -> (f64, f64) {
    let start = Instant::now();
    let mut child = command.stdout(File::create(results).unwrap()).spawn().unwrap();
    let mut kibibytes = 0.0;
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        if let Some(peak) = status.lines().find_map(|line| line.strip_prefix("VmHWM:")) {
            kibibytes = peak.trim_end_matches("kB").trim().parse().unwrap();
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    (start.elapsed().as_secs_f64(), kibibytes / 1024.0)
}

pub fn run(airloom: &Path) {
    let folder = std::env::temp_dir().join(format!("airloom-lines-{}", std::process::id()));
    fs::create_dir_all(&folder).unwrap();
    let [orders, ours, theirs] = ["orders.jsonl", "airloom.out", "jq.out"].map(|name| folder.join(name));
    for count in [100_000, 1_000_000] {
        write_orders(&orders, count);
        let mut best = [(f64::INFINITY, 0.0); 2];
        for _ in 0..RUNS {
            let now = [
                measure(Command::new("jq").arg(JQ).arg(&orders), &theirs),
                measure(Command::new(airloom).args(["eval", WIST, "--lines"]).arg(&orders), &ours),
            ];
            best = [0, 1].map(|at| (now[at].0.min(best[at].0), now[at].1.max(best[at].1)));
        }
        assert!(Command::new("cmp").args([&ours, &theirs]).status().unwrap().success());
        println!("{count} lines");
        for (name, (seconds, memory)) in ["jq", "Airloom"].into_iter().zip(best) {
            println!("  {name:<28}{seconds:>10.2} s {:>10.2}{memory:>8.1} MiB", seconds / best[0].0);
        }
    }
    fs::remove_dir_all(folder).unwrap();
}
