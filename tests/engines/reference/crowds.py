"""Scenes in which one robot stands among very many other prims."""

from pathlib import Path

from pxr import Sdf

HEADER = '#usda 1.0\n(\n    defaultPrim = "World"\n    metersPerUnit = 1\n    upAxis = "Z"\n)\n'


def placed(index: int) -> str:
    return (
        f"        double3 xformOp:translate = ({index % 500}, {index // 500}, 0)\n"
        '        uniform token[] xformOpOrder = ["xformOp:translate"]\n'
    )


def instance(name: str, robot: Path, index: int = 0) -> str:
    metadata = f"instanceable = true; references = @{robot}@"
    return f'    def Xform "{name}" ({metadata})\n    {{\n{placed(index)}    }}\n'


def boxes(count: int) -> str:
    """Static colliders."""
    schemas = 'prepend apiSchemas = ["PhysicsCollisionAPI"]'
    return "".join(
        f'    def Cube "box_{index}" ({schemas})\n    {{\n{placed(index)}    }}\n'
        for index in range(count)
    )


def write_scene(path: Path, prims: str) -> Path:
    """`prims` go under `/World`. A path that ends in `.usdc` gets a binary layer."""
    text = f'{HEADER}def Xform "World"\n{{\n{prims}}}\n'
    if path.suffix == ".usdc":
        layer = Sdf.Layer.CreateAnonymous(".usda")
        layer.ImportFromString(text)
        layer.Export(str(path))
    else:
        path.write_text(text)
    return path
