"""What all pages share: the check of their caller, and forms that show their own refusals."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, ClassVar

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_http_methods

from parimutuel.server import limits
from parimutuel.server.api import health
from parimutuel.server.models import Contest, Hub
from parimutuel.server.pages.errors import ask_to_sign_in, refused, wait_for_demo
from parimutuel.server.people.access import Caller, Need, Scope, admit
from parimutuel.server.refusal import Refusal

View = Callable[..., HttpResponse]

HUB_PREFIX = "hub_"
_IN_SCOPE = {"hub", "contest", "round", "entrant"}  # What `admit` looks up in an address.


def page(need: Need, *, has_forms: bool = False) -> Callable[[View], View]:
    """The view gets a `Scope`, and shows times in its contest's zone."""
    methods = ["GET", "HEAD", "POST"] if has_forms else ["GET", "HEAD"]

    def guard(view: View) -> View:
        @wraps(view)
        def guarded(request: HttpRequest, **address: object) -> HttpResponse:
            caller = Caller(request.user if request.user.is_authenticated else None)
            rest = {name: value for name, value in address.items() if name not in _IN_SCOPE}
            try:
                scope = admit(caller, need, address)
                with timezone.override(scope.contest.zone if scope.contest else "UTC"):
                    return view(request, scope, **rest)
            except Refusal as refusal:
                may_yet_appear = need is Need.ANYONE and refusal.status in {401, 404}
                if may_yet_appear and health.filling_demo.is_set():
                    return wait_for_demo(request)
                if refusal.status == 401:
                    return ask_to_sign_in(request)
                return refused(request, refusal)

        return require_http_methods(methods)(guarded)

    return guard


def show(request: HttpRequest, scope: Scope, template: str, **context: object) -> HttpResponse:
    """If the context holds a form that was refused, the page has that refusal's status."""
    faulty = [form for form in context.values() if isinstance(form, Action) and form.errors]
    named = {"scope": scope, "hub": scope.hub, "contest": scope.contest, "round": scope.round}
    named["is_static"] = settings.IS_STATIC_SITE
    status = faulty[0].http_status if faulty else 200
    return render(request, f"server/{template}.html", named | context, status=status)


def done(
    request: HttpRequest, text: str, notes: list[str] | None = None, *, then: str | None = None
) -> HttpResponse:
    """After a change, so that reloading the page does not repeat it."""
    messages.success(request, text)
    for note in notes or []:
        messages.info(request, note)
    return redirect(then or request.get_full_path())


def path_of(place: Hub | Contest, name: str, *arguments: object) -> str:
    """A hub's page has the name of a contest's, with a prefix: `hub_people` for `people`."""
    prefix = HUB_PREFIX if isinstance(place, Hub) else ""
    return reverse(prefix + name, args=[place.name, *arguments])


def pressed(request: HttpRequest, button: str) -> bool:
    return request.method == "POST" and request.POST.get("do") == button


def in_full(request: HttpRequest, path: str) -> str:
    """The path as a whole address, for someone to copy."""
    if settings.PUBLIC_ADDRESS:
        return settings.PUBLIC_ADDRESS + path
    return request.build_absolute_uri(path)


class Action(forms.Form):
    """One of a page's forms. It takes the request's data only if it is the one that was sent."""

    do: ClassVar[str]  # Sent in a hidden field, to say which form this is.
    button: ClassVar[str]  # The text on its button.
    http_status = 422

    def __init__(self, request: HttpRequest, *arguments: Any, **options: Any) -> None:
        sent = {"data": request.POST, "files": request.FILES} if self.is_sent(request) else {}
        super().__init__(*arguments, **sent, auto_id=f"{self.do}-%s", label_suffix="", **options)

    def is_sent(self, request: HttpRequest) -> bool:
        return pressed(request, self.do)

    @contextmanager
    def showing_refusals(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            self.http_status = refusal.status
            field = refusal.field if refusal.field in self.fields else None
            self.add_error(field, list(map(str, refusal.faults)))


def file_field(label: str, help_text: str = "") -> forms.FileField:
    widget = forms.FileInput({"data-most-bytes": limits.UPLOAD_BYTES})
    return forms.FileField(label=label, help_text=help_text, widget=widget)
