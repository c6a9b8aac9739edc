"""Signing in, making an account, following an invitation, and one's own account."""

from typing import Any

from django import forms
from django.contrib.auth import forms as auth_forms
from django.contrib.auth import login, update_session_auth_hash, views
from django.db import IntegrityError, transaction
from django.shortcuts import redirect
from django.urls import reverse, reverse_lazy
from django.utils.http import url_has_allowed_host_and_scheme

from parimutuel.server import limits
from parimutuel.server.models import Contest, Invitation, Person, Token
from parimutuel.server.naming import check_text
from parimutuel.server.pages.page import Action, done, page, pressed, show
from parimutuel.server.people import credentials, membership
from parimutuel.server.people.access import Need, Scope, by_number
from parimutuel.server.refusal import Refusal

_PASSWORD_HELP = "At least 10 characters, and not a common one."

sign_out = views.LogoutView.as_view()


class SignIn(views.LoginView):
    template_name, redirect_authenticated_user = "server/sign_in.html", True

    def post(self, request: Any, *arguments: Any, **address: Any) -> Any:
        """Each try is counted before it is judged, so that many at once gain nothing."""
        client, name = request.META["REMOTE_ADDR"], request.POST.get("username", "").strip()[:150]
        name = Person.normalize_username(name)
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
        return response

    def get_context_data(self, **context: Any) -> Any:
        return super().get_context_data(**context) | {"may_sign_up": _is_sign_up_open()}


class NewAccount(Action, auth_forms.UserCreationForm):
    do, button = "account", "Make my account"

    class Meta(auth_forms.UserCreationForm.Meta):
        model = Person
        help_texts = {"username": "Letters, digits and @ . + - _"}  # noqa: RUF012

    def __init__(self, request: Any) -> None:
        super().__init__(request)
        self.fields["password1"].help_text, self.fields["password2"].help_text = _PASSWORD_HELP, ""

    def sign_in(self, request: Any) -> Person | None:
        """Make the account, if the form allows."""
        if self.is_valid():
            with self.showing_refusals():
                limits.spend(limits.SIGN_UPS, "new accounts", request.META["REMOTE_ADDR"])
                try:
                    login(request, person := self.save())
                except IntegrityError:
                    raise Refusal(409, "That name has just been taken.", "username") from None
                return person
        return None


@page(Need.ANYONE, has_forms=True)
def sign_up(request: Any, scope: Scope) -> Any:
    if not _is_sign_up_open():
        raise Refusal(403, "Accounts here are by invitation. Ask an organiser for a link.")
    form, then = NewAccount(request), request.GET.get("next")
    if scope.person or form.sign_in(request):
        return redirect(
            then
            if then and then[0] == "/" and url_has_allowed_host_and_scheme(then, None)
            else "home"
        )
    return show(request, scope, "sign_up", form=form)


def _is_sign_up_open() -> bool:
    return bool(Contest.objects.filter(has_open_sign_up=True).exists())


@page(Need.ANYONE, has_forms=True)
def join(request: Any, scope: Scope, secret: str) -> Any:
    if not (invitation := credentials.find(Invitation, secret)):
        raise Refusal(404, "This link has been used or revoked. Ask the organiser for a new one.")
    form = NewAccount(request)
    person = scope.person if pressed(request, "accept") else form.sign_in(request)
    if person:
        membership.accept(invitation, person)
        then = reverse(
            "manage" if invitation.to_organise else "enter", args=[invitation.contest.name]
        )
        return done(request, f"You have joined {invitation.contest.title}.", then=then)
    return show(request, scope, "join", invitation=invitation, form=form)


class _NewPassword(auth_forms.SetPasswordForm):
    """The first organiser also chooses a name."""

    field_order = ("username",)

    def __init__(self, user: Person | None, **options: Any) -> None:
        super().__init__(user, **options)
        self.fields["new_password1"].help_text = _PASSWORD_HELP
        self.fields["new_password2"].help_text = ""
        if user and not user.last_login:  # A link may name nobody.
            checks = [Person.username_validator]
            self.fields["username"] = auth_forms.UsernameField(max_length=150, validators=checks)
            self.order_fields(self.field_order)

    def clean_username(self) -> str:
        name: str = self.cleaned_data["username"]
        if Person.objects.filter(username__iexact=name).exclude(pk=self.user.pk).exists():
            raise forms.ValidationError("Someone has that name already.")
        return name

    def save(self, commit: bool = True) -> Any:
        self.user.username = self.cleaned_data.get("username", self.user.username)
        return super().save(commit)


class Welcome(views.PasswordResetConfirmView):
    template_name, form_class = "server/welcome.html", _NewPassword
    post_reset_login, success_url = True, reverse_lazy("home")


class ChangePassword(Action, auth_forms.PasswordChangeForm):
    do, button = "password", "Change password"

    def __init__(self, request: Any) -> None:
        super().__init__(request, request.user)
        self.fields["new_password1"].help_text = _PASSWORD_HELP
        self.fields["new_password2"].help_text = ""
        del self.fields["old_password"].widget.attrs["autofocus"]


class NewToken(Action):
    do, button = "token", "Make a token"
    label = forms.CharField(label="What it is for", max_length=64, help_text="Such as: laptop")

    def issue(self, **holder: Any) -> str | None:
        if self.is_valid():
            with self.showing_refusals():
                label = check_text(self.cleaned_data["label"], "label")
                limits.spend(
                    limits.NEW_TOKENS, "new tokens", *(f"{k}{it.pk}" for k, it in holder.items())
                )
                return credentials.issue(Token, label=label, **holder)
        return None


def revoke_token(request: Any, tokens: Any) -> Any:
    token = by_number(tokens, request.POST.get("token"), "token")
    credentials.revoke(tokens.filter(pk=token.pk))
    return done(request, f"Revoked the token “{token.label}”.")


@page(Need.ACCOUNT, has_forms=True)
def account(request: Any, scope: Scope) -> Any:
    person, password, form = scope.person, ChangePassword(request), NewToken(request)
    if password.is_bound:
        limits.spend(limits.WRONG_PASSWORDS, "tries to change the password", person.pk)
    if password.is_valid():
        with transaction.atomic():
            update_session_auth_hash(request, password.save())
        return done(request, "Your password is changed, and your other sessions have ended.")
    if pressed(request, "revoke"):
        return revoke_token(request, person.tokens)
    secret = form.issue(person=person) if person.can_organise else None
    return show(
        request,
        scope,
        "account",
        password=password,
        token_form=form,
        secret=secret,
        tokens=credentials.live(person.tokens),
        entrants=person.entrants.select_related("contest"),
    )
