use super::*;
use crate::diagnostic::Code;

type Signals = dyn Fn(f64) -> [f64; 4];

fn motion(time: f64) -> f64 {
    0.8 + 0.7 * time.sin() + 0.2 * (3.1 * time).sin()
}

fn speed(time: f64) -> f64 {
    0.7 * time.cos() + 0.62 * (3.1 * time).cos()
}

/// Position, velocity, effort and command of a joint that tracks well.
fn sound(time: f64) -> [f64; 4] {
    [
        motion(time),
        speed(time),
        -4.905 * motion(time).cos() + 0.1 * speed(time),
        motion(time + 0.01),
    ]
}

fn case(signals: impl Fn(f64) -> [f64; 4]) -> Case {
    Case::new(table(
        "hip.position,hip.velocity,hip.effort,hip.command",
        2000,
        signals,
    ))
    .robot()
}

fn findings(signals: impl Fn(f64) -> [f64; 4]) -> Vec<Diagnostic> {
    case(signals).load().check_quality(&robot()).1
}

#[test]
fn a_sound_recording_has_no_findings() {
    assert_eq!(findings(sound), []);
}

#[test]
fn each_mistake_is_named() {
    let scaled = |factors: [f64; 4]| {
        findings(|time| std::array::from_fn(|signal| factors[signal] * sound(time)[signal]))
    };
    for (factors, code) in [
        ([1.0, 57.3, 1.0, 1.0], Code::LikelyUnit),
        ([1.0, 1.0, 1.0, 57.3], Code::LikelyUnit),
        ([-1.0, -1.0, 1.0, -1.0], Code::LikelySign),
        ([1.0, -1.0, 1.0, 1.0], Code::LikelySign),
        ([1.0, 1.0, 1.0, -1.0], Code::LikelySign),
        ([1.0, 1.0, 1.0 / 12.0, 1.0], Code::LikelyEffortScale),
        ([1.0, 1.0, -1.0, 1.0], Code::LikelyEffortScale),
    ] {
        assert_eq!(codes(&scaled(factors)), [code], "{factors:?}");
    }
    const NAN: f64 = f64::NAN;
    let mistakes: [(&Signals, Code); 7] = [
        (&|t| [motion(t) + 1.5, NAN, NAN, NAN], Code::LikelyOffset),
        (
            &|t| [motion(t), NAN, NAN, motion(t)],
            Code::CommandMatchesPosition,
        ),
        (&|t| [0.3, NAN, NAN, motion(t)], Code::DeadChannel),
        (&|_| [0.3, NAN, NAN, NAN], Code::WeakExcitation),
        (&|t| [t / 20.0, NAN, NAN, NAN], Code::OneDirection),
        (
            &|t| [motion(t), NAN, 5.0 * speed(t).abs(), NAN],
            Code::UnsignedEffort,
        ),
        (
            &|t| [if t == 5.0 { 1.9 } else { motion(t) }, NAN, NAN, NAN],
            Code::PositionLeap,
        ),
    ];
    for (signals, code) in mistakes {
        assert!(codes(&findings(signals)).contains(&code), "{code}");
    }
}

#[test]
fn degrees_are_an_error_until_the_mapping_states_a_unit() {
    let case = case(|time| [motion(time).to_degrees(), f64::NAN, f64::NAN, f64::NAN]);
    let found = case.load().check_quality(&robot()).1;
    assert!(
        found[0].to_string().starts_with("error[likely-unit]")
            && found[0].message.ends_with("fits as deg")
    );
    assert_eq!(
        codes(&case.mapping("unit: rad").load().check_quality(&robot()).1),
        [Code::BeyondLimits]
    );
}

#[test]
fn the_lag_is_found_to_a_fraction_of_a_sample() {
    for lag in [0.047, -0.123] {
        let fast = |time: f64| 0.5 + 0.3 * (2.0 * time + 0.4 * time * time).sin();
        let (quality, findings) = case(|time| [fast(time), f64::NAN, f64::NAN, fast(time + lag)])
            .load()
            .check_quality(&robot());
        assert!(
            (quality.joints[0].command_lag_seconds.unwrap() - lag).abs() < 0.002,
            "{quality:?}"
        );
        assert_eq!(codes(&findings), [Code::CommandLag]);
    }
}

#[test]
fn uneven_steps_are_measured() {
    let rows: String = (0..201)
        .map(|row| {
            format!(
                "{},{}\n",
                f64::from(row) / 100.0 + f64::from(row % 2) * 0.002,
                f64::from(row % 50) / 100.0
            )
        })
        .collect();
    let (quality, findings) = Case::new(format!("time,hip.position\n{rows}"))
        .robot()
        .load()
        .check_quality(&robot());
    assert_close(&[quality.jitter], &[0.002 / 0.008]);
    assert_eq!(codes(&findings)[0], Code::TimestampJitter);
}
