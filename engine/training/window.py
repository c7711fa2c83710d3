"""Teaches GEM's hinge (arXiv 2606.00140), on the early latents of one trajectory that the student itself takes."""

from dataclasses import replace

from engine.objective.loss import Objective
from engine.objective.staging import stage_rule
from engine.objective.terms import Hinge
from engine.sampling.trajectory import Trajectory
from engine.training.exercise import Exercise, lesson_from
from engine.training.lanes import Course, Lesson

EARLY = 10 / 28  # of the sampler's steps


def window_lesson(course: Course) -> Lesson:
    denoiser, scene = course.denoiser, course.scene()
    hinges = [[term for term in stage_rule(rule, scene) if isinstance(term, Hinge)] for rule in course.rules]
    hinges = [[replace(term, eta=term.eta * course.eta_scale) for term in terms] for terms in hinges]
    contexts = list(dict.fromkeys(term.context for terms in hinges for term in terms))
    trajectory = Trajectory(denoiser.model, contexts, course.noise(len(contexts)))
    objective, teachers, students = Objective([*hinges, []], like=trajectory.latents), [], []
    for place in range(round(EARLY * trajectory.length) or 1):
        if place:
            trajectory.advance(denoiser.trained(trajectory.queries(trajectory.guidance_rows)))
        teachers += trajectory.queries(objective.frozen_rows)
        students.append(trajectory.queries(objective.trained_rows))
    frozen = denoiser.frozen(teachers).split(len(objective.frozen_rows))
    return lesson_from(course, [Exercise(objective, *pair) for pair in zip(frozen, students, strict=True)])
