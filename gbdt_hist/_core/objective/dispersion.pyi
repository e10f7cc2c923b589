from ..common.threads import Team
from .gradients import Gradients

def dispersion(gradients: Gradients, hessian_sum: float, team: Team) -> float: ...
