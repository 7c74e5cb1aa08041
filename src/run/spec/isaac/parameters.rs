//! Isaac's indices and multipliers as prims and physical values.

use serde::Deserialize;

use super::fields::Fields;
use crate::diagnostic::{Code, Diagnostic, Result, name_list};
use crate::identify::Selection;
use crate::model::{Articulation, Parameter, ParameterType};
use crate::run::RunSpec;
use crate::usd::Asset;

const SELECTED: &str = "parameters.selected";
/// Isaac treats an authored value below this as one that no multiplier can move.
const ZERO: f64 = 1e-9;

#[derive(Deserialize)]
struct Row {
    param_type: String,
    dof_index: Option<i64>,
    link_index: Option<i64>,
    initial: Option<f64>,
    min: Option<f64>,
    max: Option<f64>,
}

/// What a row's numbers are.
#[derive(Clone, Copy, PartialEq)]
enum Numbers {
    Multipliers,
    Offsets,
    Absolute,
    /// Of a factor that differs from ours.
    Foreign,
}

fn meaning(name: &str) -> Option<(ParameterType, Option<usize>, Numbers)> {
    use Numbers::*;
    use ParameterType::*;
    Some(match name {
        "joint_friction" => (JointFriction, None, Multipliers),
        "joint_stiffness" => (JointStiffness, None, Multipliers),
        "joint_damping" => (JointDamping, None, Multipliers),
        "joint_integral_gain" => (JointIntegralGain, None, Absolute),
        "joint_armature" => (JointArmature, None, Absolute),
        "actuator_command_delay_seconds" => (ActuatorCommandDelaySeconds, None, Absolute),
        "link_mass" => (LinkMass, None, Multipliers),
        "link_com_offset_x" => (LinkCom, Some(0), Offsets),
        "link_com_offset_y" => (LinkCom, Some(1), Offsets),
        "link_com_offset_z" => (LinkCom, Some(2), Offsets),
        "link_inertia_log_cholesky" => (LinkInertia, None, Foreign),
        "joint_limit_lower_scale" => (JointLimits, Some(0), Multipliers),
        "joint_limit_upper_scale" => (JointLimits, Some(1), Multipliers),
        _ => return None,
    })
}

/// Indices of the `paths`, breadth first over the prim hierarchy.
fn breadth_first<'a>(asset: &Asset, paths: impl Iterator<Item = &'a String>) -> Vec<usize> {
    let mut order: Vec<(usize, &String)> = paths.enumerate().collect();
    order.sort_by_key(|(_, path)| (path.matches('/').count(), asset.stage.index_of(path)));
    order.into_iter().map(|(index, _)| index).collect()
}

/// `joint_names` is the mapping's order of the joints, if it gives one.
pub(super) fn read(
    fields: &Fields,
    asset: &Asset,
    joint_names: &[String],
    spec: &mut RunSpec,
) -> Result<()> {
    let robot = &asset.robot;
    let links = breadth_first(asset, robot.links.iter().map(|link| &link.path));
    let named = |name: &String| robot.joints.iter().position(|joint| joint.name == *name);
    let named: Option<Vec<usize>> = joint_names.iter().map(named).collect();
    let joints = named.filter(|order| !order.is_empty());
    let joints = joints
        .unwrap_or_else(|| breadth_first(asset, robot.joints.iter().map(|joint| &joint.path)));

    let mut unbounded = Vec::new();
    for (number, row) in fields
        .get::<Vec<Row>>(SELECTED)?
        .unwrap_or_default()
        .iter()
        .enumerate()
    {
        let fault = |cause: String| fields.fault(SELECTED, &format!("row {}: {cause}", number + 1));
        let Some((kind, component, numbers)) = meaning(&row.param_type) else {
            let unknown = fault(format!(
                "`{}` is no parameter type of Isaac Sim's",
                row.param_type
            ));
            return unknown
                .remedy("correct it, or write a run spec with `usdtune init`")
                .fail();
        };
        let (index, order) = if kind.is_inertial() {
            (row.link_index, &links)
        } else {
            (row.dof_index, &joints)
        };
        let index = index.and_then(|index| usize::try_from(index).ok());
        if let Some(index) = index.filter(|&index| index >= order.len()) {
            let beyond = fault(format!(
                "index {index} is beyond the robot's {}",
                order.len()
            ));
            return beyond.remedy("count from 0, or give −1 for all").fail();
        }

        // A row without an index is one value for all.
        let first = order.get(index.unwrap_or(0)).copied().unwrap_or(0);
        let parameter = Parameter {
            component: component.unwrap_or(0),
            ..Parameter::new(first, kind)
        };
        let mut selection = Selection {
            prims: index.map(|_| parameter.owner(robot).0.to_owned()),
            component: component.map(|component| kind.components()[component].to_owned()),
            tied: index.is_none() && (kind.is_inertial() || numbers == Numbers::Absolute),
            ..kind.into()
        };
        let is_convertible = index.is_some() || numbers == Numbers::Absolute;
        if !(is_convertible && set_numbers(&mut selection, row, numbers, parameter, robot)) {
            unbounded.push(index.map_or(kind.to_string(), |_| {
                Parameter::new(first, kind).label(robot)
            }));
        }
        if !spec.select.contains(&selection) {
            spec.select.push(selection);
        }
    }
    unbounded.dedup();
    if !unbounded.is_empty() {
        let message = format!(
            "Isaac Sim's start and bounds are not used for {}: they multiply a zero, cover several prims or belong to another factorisation",
            name_list(unbounded)
        );
        spec.findings
            .push(Diagnostic::note(Code::IsaacRunSpec, message));
    }
    Ok(())
}

/// Converts the row's start and bounds, if they have a physical meaning.
fn set_numbers(
    selection: &mut Selection,
    row: &Row,
    numbers: Numbers,
    parameter: Parameter,
    robot: &Articulation,
) -> bool {
    let authored = parameter.get(robot).unwrap_or(0.0);
    let (origin, factor) = match numbers {
        Numbers::Absolute => (0.0, 1.0),
        Numbers::Offsets => (authored, 1.0),
        Numbers::Multipliers if authored.is_finite() && authored.abs() > ZERO => (0.0, authored),
        _ => return false,
    };
    let [min, max, initial] =
        [row.min, row.max, row.initial].map(|number| number.map(|number| origin + factor * number));
    (selection.min, selection.max) = if factor > 0.0 { (min, max) } else { (max, min) };
    // A bound that stays as authored has no slope, so the search chooses where to start it.
    selection.initial = initial.filter(|&initial| initial != authored);
    true
}
