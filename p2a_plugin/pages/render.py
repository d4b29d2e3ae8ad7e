"""Pages from the package's templates. Whatever users wrote stays text."""

import jinja2


def render(template: str, **values: object) -> str:
    """Fill in a template, given as a path within the package."""
    loader = jinja2.PackageLoader("p2a_plugin", ".")
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return pages.get_template(template).render(**values)
