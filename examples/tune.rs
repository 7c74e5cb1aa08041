//! Checks, fits and applies, on a copy of the demo's arm: `cargo run --example tune`.

use std::error::Error;
use std::fs;
use std::path::Path;

use usdtune::RunSpec;

fn main() -> Result<(), Box<dyn Error>> {
    let demo = Path::new(env!("CARGO_MANIFEST_DIR")).join("usd-fixtures/demo");
    let scratch = tempfile::tempdir()?;
    let (stage, out) = (scratch.path().join("arm.usda"), scratch.path().join("run"));
    fs::copy(demo.join("arm.usda"), &stage)?;

    let spec = RunSpec::new(&stage)
        .telemetry(demo.join("train.csv"))
        .holdout(demo.join("holdout.csv"));
    println!("{}", spec.check()?);

    let report = spec.fit(&out)?;
    if !report.is_accepted() {
        return Err(report.to_string().into());
    }
    for parameter in report.parameters().filter(|p| p.is_identifiable()) {
        if let Some(value) = parameter.fitted() {
            println!("{} = {value:.4} {}", parameter.name(), parameter.unit());
        }
    }

    println!("Applied to {:?}", usdtune::apply(&out)?);
    println!("Restored {:?}", usdtune::rollback(&stage)?);
    Ok(())
}

#[test]
fn it_runs() {
    main().unwrap();
}
