use nalgebra::{Isometry3, Vector3};

use super::*;
use crate::diagnostic::{Code, Diagnostic};
use crate::dynamics::specimens::tree;

const MARKUP: &str = "</script><em a=\"b\">&\u{1}";

fn ramp(samples: usize) -> Vec<f64> {
    (0..samples).map(|sample| 0.01 * sample as f64).collect()
}

fn named(name: &str) -> (Plot, Bars, Replay) {
    let time = ramp(9);
    let plot = Plot::new(name, name, name, &time)
        .band(name, Role::Series(7), &time, &time)
        .line(name, Role::Tuned, &time)
        .error(name, Role::Tuned, &time);
    let bars = Bars {
        title: name.into(),
        series: vec![(name.into(), Role::Tuned)],
        groups: vec![(name.into(), vec![Some(1.0)]), (name.into(), vec![None])],
    };
    let rig = Rig::of_bodies(Vector3::y(), [(name.into(), vec![Solid::sphere(1.0)])]);
    let track = Track::Poses(vec![vec![Isometry3::identity(); 5]]);
    let replay = Replay::new(rig, &time).actor(name, Role::Tuned, track);
    (plot, bars, replay.scenery(Solid::cylinder(1.0, 1.0)))
}

#[test]
fn markup_adds_no_element_to_any_part_or_file() {
    let files = |name: &str| {
        let (plot, bars, replay) = named(name);
        let own = || name.to_owned();
        let mut table = Table::new([name]);
        let (text, path) = (own(), own());
        table.row([name.into(), Cell::Link { text, path }, Cell::Code(own())]);
        let figure = Figure {
            label: own(),
            value: own(),
            remark: (Tone::Bad, own()),
        };
        let finding = Diagnostic::note(Code::named(name), name)
            .file(name)
            .remedy(name);
        let parts = vec![
            Part::Text(own()),
            Part::Code(own()),
            Part::Figures(vec![figure]),
            Part::Facts(vec![(own(), Cell::Number(own()))]),
            Part::Table(table),
            Part::Findings(vec![finding.prim(name)]),
            Part::Plots(vec![plot.clone()]),
            Part::Bars(vec![bars.clone()]),
            Part::Heatmap(vec![own()], vec![vec![1.0]]),
            Part::Folded(own(), vec![Part::Replay(replay.clone())]),
        ];
        let choices = [2, 20].map(|cases| Part::choice(name, vec![(own(), parts.clone()); cases]));
        let page = Page::new(name).verdict(Tone::Good, name, [name]);
        [
            page.section(name, choices).html(),
            svg(name, &[plot]),
            bars_svg(name, &[bars]),
            storyboard(name, &replay),
        ]
    };
    for (plain, marked) in files("name").iter().zip(files(MARKUP)) {
        assert_eq!(plain.matches('<').count(), marked.matches('<').count());
        assert!(marked.contains("&lt;/script&gt;&lt;em a=&quot;b&quot;&gt;&amp;"));
        assert!(!marked.contains("a=\"b") && !marked.contains('\u{1}'));
    }
}

#[test]
fn a_link_cannot_leave_the_file_system() {
    assert_eq!(text::href("javascript:a#b"), "./javascript%3Aa%23b");
    assert_eq!(text::href("//host/a b"), ".///host/a%20b");
}

#[test]
fn a_page_of_many_long_series_stays_under_five_megabytes() {
    let time = ramp(20_000);
    let plot = (0..6).fold(Plot::new("", "", "", &time), |plot, line| {
        plot.line("", Role::Series(line), &time)
    });
    let robot = tree(0, &[None; 30]);
    let replay = (0..3).fold(Replay::new(Rig::of_robot(&robot), &time), |replay, _| {
        replay.actor("", Role::Tuned, Track::Joints(vec![time.clone(); 30]))
    });
    let parts = [Part::Plots(vec![plot; 90]), Part::Replay(replay)];
    let html = Page::new("").section("", parts).html();
    assert!((3_000_000..5_000_000).contains(&html.len()));
    assert!(html.contains("Thinned to"));
}

#[test]
fn series_without_extent_or_without_numbers_still_give_a_file() {
    let series: [&[f64]; 6] = [
        &[],
        &[3.0],
        &[1e9, 1e9 + 1e-6],
        &[0.0, 5e-324],
        &[f64::NAN, f64::INFINITY],
        &[-f64::MAX, f64::MAX],
    ];
    for (x, y) in series.iter().flat_map(|x| series.map(|y| (x, y))) {
        let plot = Plot::new("", "", "", x).line("", Role::Tuned, y);
        let plots = [plot.band("", Role::Tuned, y, y)];
        let track = Track::Joints(vec![y.to_vec()]);
        let replay = Replay::new(Rig::of_robot(&tree(0, &[None])), x).actor("", Role::Tuned, track);
        for file in [svg("", &plots), storyboard("", &replay)] {
            assert!(file.trim_end().ends_with("</svg>"));
        }
        let parts = [Part::Plots(plots.into()), Part::Replay(replay)];
        assert!(Page::new("").overview(parts).html().ends_with("</html>\n"));
    }
}

#[test]
fn a_rig_is_posed_as_its_robot_is_and_stands_against_gravity() {
    let mut robot = tree(3, &[None, Some(0), Some(1), Some(0)]);
    let positions = [0.3, -0.8, 1.1, 0.5];
    for gravity in [-Vector3::z(), Vector3::z(), Vector3::new(0.0, -9.0, 1.0)] {
        robot.gravity = gravity;
        let rig = Rig::of_robot(&robot);
        assert!(((rig.upright * gravity.normalize()).z + 1.0).abs() < 1e-12);
        let drawn = rig.poses(|joint| positions[joint]);
        for (drawn, pose) in drawn.iter().zip(robot.link_poses(&positions)) {
            assert!((drawn.to_matrix() - (rig.upright * pose).to_matrix()).norm() < 1e-12);
        }
    }
}
