from .gradients import Gradients
from .threads import Team

def dispersion(gradients: Gradients, hessian_sum: float, team: Team) -> float: ...
