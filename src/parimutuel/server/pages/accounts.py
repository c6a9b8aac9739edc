"""Signing in, making an account, following an invitation, and one's own account."""

from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import login, update_session_auth_hash, views
from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse_lazy
from django.utils.http import url_has_allowed_host_and_scheme

from parimutuel.server import limits
from parimutuel.server.models import Contest, Entrant, Invitation, Person, Token
from parimutuel.server.naming import LONGEST_NAME, check_text
from parimutuel.server.pages.page import Action, done, page, path_of, pressed, show
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.server.refusal import Refusal

_PASSWORD_HELP = "At least 10 characters, and not a common one."
_LONGEST_USERNAME = 150  # As in Django's model of a user.

sign_out = views.LogoutView.as_view()


class SignIn(views.LoginView):
    template_name = "server/sign_in.html"
    redirect_authenticated_user = True

    def post(self, request: HttpRequest, *arguments: object, **address: object) -> HttpResponse:
        """Each try is counted before it is judged, so that many at once gain nothing."""
        client = request.META["REMOTE_ADDR"]
        typed_name = request.POST.get("username", "").strip()
        name = Person.normalize_username(typed_name[:_LONGEST_USERNAME])
        try:
            limits.spend(limits.SIGN_INS, "tries to sign in from this address", client)
            limits.spend(limits.WRONG_PASSWORDS, "wrong passwords", client, name)
        except Refusal as refusal:
            form = auth_forms.AuthenticationForm(initial={"username": name})
            context = self.get_context_data(form=form, refusal=refusal)
            return self.render_to_response(
                context, status=429, headers={"Retry-After": refusal.retry_after}
            )
        response = super().post(request, *arguments, **address)
        if request.user.is_authenticated:
            limits.forget(limits.WRONG_PASSWORDS, "wrong passwords", client, name)
            if "unsent" in request.GET:
                text = "What you sent while you were signed out was not taken. Send it again."
                messages.error(request, text)
        return response

    def get_context_data(self, **context: object) -> dict[str, object]:
        return super().get_context_data(**context) | {"may_sign_up": _is_sign_up_open()}


class NewAccount(Action, auth_forms.UserCreationForm):
    do = "account"
    button = "Make my account"

    class Meta(auth_forms.UserCreationForm.Meta):
        model = Person
        help_texts = {"username": "Letters, digits and @ . + - _"}  # noqa: RUF012

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request)
        self.fields["password1"].help_text = _PASSWORD_HELP
        self.fields["password2"].help_text = ""

    def sign_in(self, request: HttpRequest) -> Person | None:
        """Make the account and sign in to it, if the form allows."""
        if self.is_valid():
            with self.showing_refusals():
                limits.spend(limits.SIGN_UPS, "new accounts", request.META["REMOTE_ADDR"])
                try:
                    person = self.save()
                    login(request, person)
                except IntegrityError:
                    raise Refusal(409, "That name has just been taken.", "username") from None
                return person
        return None


@page(Need.ANYONE, has_forms=True)
def sign_up(request: HttpRequest, scope: Scope) -> HttpResponse:
    if not _is_sign_up_open():
        raise Refusal(403, "Accounts here are by invitation. Ask an organiser for a link.")
    form = NewAccount(request)
    if scope.person or form.sign_in(request):
        then = request.GET.get("next", "")
        return redirect(then if _is_on_this_site(then) else "home")
    return show(request, scope, "sign_up", form=form)


def _is_on_this_site(path: str) -> bool:
    return path.startswith("/") and url_has_allowed_host_and_scheme(path, allowed_hosts=None)


def _is_sign_up_open() -> bool:
    return Contest.objects.filter(has_open_sign_up=True).exists()


@page(Need.ANYONE, has_forms=True)
def join(request: HttpRequest, scope: Scope, secret: str) -> HttpResponse:
    invitation = credentials.find(Invitation, secret)
    if not invitation:
        raise Refusal(404, "This link has been used or revoked. Ask the organiser for a new one.")
    form = NewAccount(request)
    person = scope.person if pressed(request, "accept") else form.sign_in(request)
    if person:
        membership.accept(invitation, person)
        next_page = "manage" if invitation.to_organise else "enter"
        joined = invitation.contest.whole
        return done(request, f"You have joined {joined.title}.", then=path_of(joined, next_page))
    return show(request, scope, "join", invitation=invitation, form=form)


class _NewPassword(auth_forms.SetPasswordForm):
    """The first organiser also chooses a name."""

    field_order = ("username",)

    def __init__(self, user: Person | None, **options: Any) -> None:
        super().__init__(user, **options)
        self.fields["new_password1"].help_text = _PASSWORD_HELP
        self.fields["new_password2"].help_text = ""
        if user and not user.last_login:  # A link may name nobody.
            self.fields["username"] = auth_forms.UsernameField(
                max_length=_LONGEST_USERNAME, validators=[Person.username_validator]
            )
            self.order_fields(self.field_order)

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if Person.objects.filter(username__iexact=name).exclude(pk=self.user.pk).exists():
            raise forms.ValidationError("Someone has that name already.")
        return name

    def save(self, commit: bool = True) -> Person:
        self.user.username = self.cleaned_data.get("username", self.user.username)
        return super().save(commit)


class Welcome(views.PasswordResetConfirmView):
    """The page of a link that sets a password."""

    template_name = "server/welcome.html"
    form_class = _NewPassword
    post_reset_login = True
    success_url = reverse_lazy("home")


class ChangePassword(Action, auth_forms.PasswordChangeForm):
    do = "password"
    button = "Change password"

    def __init__(self, request: HttpRequest) -> None:
        super().__init__(request, request.user)
        self.fields["new_password1"].help_text = _PASSWORD_HELP
        self.fields["new_password2"].help_text = ""
        del self.fields["old_password"].widget.attrs["autofocus"]


class NewToken(Action):
    do = "token"
    button = "Make a token"

    label = forms.CharField(
        label="What it is for", max_length=LONGEST_NAME, help_text="Such as: laptop"
    )

    def issue(self, **holder: Person | Entrant) -> str | None:
        """A new token's text, if the form allows. Pass either `person` or `entrant`."""
        if self.is_valid():
            with self.showing_refusals():
                label = check_text(self.cleaned_data["label"], "label")
                who = [f"{field}{value.pk}" for field, value in holder.items()]
                limits.spend(limits.NEW_TOKENS, "new tokens", *who)
                return credentials.issue(Token, label=label, **holder)
        return None


def revoke_token(request: HttpRequest, tokens: QuerySet[Token]) -> HttpResponse:
    token = by_number(tokens, request.POST.get("token"), "token")
    credentials.revoke(tokens.filter(pk=token.pk))
    return done(request, f"Revoked the token “{token.label}”.")


@page(Need.ACCOUNT, has_forms=True)
def account(request: HttpRequest, scope: Scope) -> HttpResponse:
    person = scope.person
    password = ChangePassword(request)
    token_form = NewToken(request)
    if password.is_bound:
        limits.spend(limits.WRONG_PASSWORDS, "tries to change the password", person.pk)
    if password.is_valid():
        with transaction.atomic():
            update_session_auth_hash(request, password.save())
        return done(request, "Your password is changed, and your other sessions have ended.")
    if pressed(request, "revoke"):
        return revoke_token(request, person.tokens)
    secret = token_form.issue(person=person) if person.can_organise else None
    models = {entrant.identity: entrant for entrant in person.entrants.select_related("contest")}
    return show(
        request,
        scope,
        "account",
        password=password,
        token_form=token_form,
        secret=secret,
        tokens=credentials.live(person.tokens),
        entrants=models.values(),
    )
